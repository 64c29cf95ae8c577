import type { AnswerEvent } from './events.ts';

/** What keeping a tool call costs beside its text, so that endless empty calls reach a limit too. */
const CALL_OVERHEAD = 256;
/** Each piece of a call repeats its id and name. Up to this length they are not counted. */
const USUAL_CALL_HEAD = 160;

/** Measures an answer as it grows, for the limits on its size. */
export class AnswerSize {
  readonly #lengthOf: (text: string) => number;
  #calls = 0;

  /** `lengthOf` chooses the unit: characters or bytes. */
  constructor(lengthOf: (text: string) => number) {
    this.#lengthOf = lengthOf;
  }

  /** What the next event adds: nothing if it is no part of the answer. */
  of(event: AnswerEvent): number {
    switch (event.type) {
      case 'text':
      case 'reasoning':
      case 'refusal':
        return this.#lengthOf(event.text);
      case 'tool-delta': {
        const longHead = Math.max(event.id.length + event.name.length - USUAL_CALL_HEAD, 0);
        const piece = this.#lengthOf(event.arguments) + longHead || 1;
        if (event.index < this.#calls) return piece;
        this.#calls++;
        return piece + CALL_OVERHEAD;
      }
      // Its arguments were counted as pieces.
      case 'tool-call':
        return event.id.length + event.name.length || 1;
      default:
        return 0;
    }
  }
}
