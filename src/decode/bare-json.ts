import { TextBuffer } from '../core/text-buffer.ts';
import { EventTooLargeError } from '../sse/limit.ts';

/** Finds the JSON objects in lines that have no SSE framing: pretty-printed, in an array, or back to back. */
export class BareJsonScanner {
  readonly #limit: number;
  readonly #onObject: (text: string) => void;
  #pending: TextBuffer | undefined = undefined;
  #size = 0;
  #depth = 0;
  #isInArray = false;

  constructor(limit: number, onObject: (text: string) => void) {
    this.#limit = limit;
    this.#onObject = onObject;
  }

  /** Inside an object or the array around them, so that the next line belongs here. */
  get isOpen(): boolean {
    return this.#depth > 0 || this.#isInArray;
  }

  line(line: string): void {
    let start = 0;
    let isInString = false;
    for (let index = 0; index < line.length; index++) {
      const character = line[index];
      if (isInString) {
        if (character === '\\') index++;
        else if (character === '"') isInString = false;
      } else if (character === '"') {
        isInString = true;
      } else if (character === '{') {
        if (this.#depth++ === 0) start = index;
      } else if (this.#depth === 0) {
        if (character === '[' || character === ']') this.#isInArray = character === '[';
      } else if (character === '}' && --this.#depth === 0) {
        this.#onObject(this.#takePending() + line.slice(start, index + 1));
      }
    }
    if (this.#depth === 0) return;
    this.#pending ??= new TextBuffer();
    this.#pending.add(`${line.slice(start)}\n`);
    this.#size += line.length - start + 1;
    if (this.#size > this.#limit) throw new EventTooLargeError(this.#limit);
  }

  /** Hands over an object that can no longer be completed. */
  abandon(): void {
    const text = this.#takePending();
    this.#depth = 0;
    this.#isInArray = false;
    if (text !== '') this.#onObject(text);
  }

  #takePending(): string {
    const text = this.#pending?.toString() ?? '';
    this.#pending = undefined;
    this.#size = 0;
    return text;
  }
}
