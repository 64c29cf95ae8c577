import type { StreamEvent } from '../../core/events.ts';
import type { Failure } from '../../core/stream-error.ts';
import { StreamDecoder } from '../../decode/decoder.ts';
import { NO_TASK } from '../../decode/dialects/nl2sql.ts';
import { NodeTexts } from './node-texts.ts';

/** Reads an NL2SQL stream that you carry yourself. Input after the `end` event is ignored until `reset`. */
export class SSEParser {
  onNodeStart?: ((node: string) => void) | null;
  onNodeComplete?: ((node: string) => void) | null;
  onDataChunk?: ((node: string, chunk: string, task: number) => void) | null;
  /** For an `error` event. Also, with no node, for input that cannot be read; all later input is then ignored. */
  onError?: ((node: string, message: string) => void) | null;
  /** For the `end` event, which a server also sends after an error. */
  onEnd?: (() => void) | null;

  #texts = new NodeTexts();
  #hasFailed = false;
  #isEnding = false;
  #decoder = this.#open();

  /** Takes one line, with or without its ending, or any number of whole lines. */
  parseLine(text: string): void {
    // Text copied from source code spells its line breaks as `\n`. Those inside a JSON payload must stay escapes.
    const lines = text.startsWith('event:') && !text.includes('\n') ? unescapeBreaks(text) : text;
    this.feed(lines.endsWith('\n') ? lines : `${lines}\n`);
  }

  /** Takes the body as it arrives, cut anywhere. */
  feed(chunk: Uint8Array | string): void {
    this.#decoder.feed(chunk);
    this.#decoder.settle();
  }

  /** Says that the body is over. `onError` then reports a stream that has had neither `end` nor an error. */
  end(): void {
    this.#isEnding = true;
    this.#decoder.end();
  }

  /** The pieces of one task of a node, or of all its tasks. */
  getNodeResult(node: string, task?: number): string {
    return this.#texts.get(node, task);
  }

  /** Forgets the stream, and keeps the callbacks. */
  reset(): void {
    this.#texts = new NodeTexts();
    this.#hasFailed = this.#isEnding = false;
    this.#decoder = this.#open();
  }

  #open(): StreamDecoder {
    return new StreamDecoder(
      { dialect: 'nl2sql', onEvent: (event) => this.#take(event) },
      { forgets: true, onReported: (failure) => this.#fail(failure) },
    );
  }

  #take(event: StreamEvent): void {
    if (event.type === 'text') {
      const { node = '', task = NO_TASK, text } = event;
      this.#texts.add(node, task, text);
      this.onDataChunk?.(node, text, task);
    } else if (event.type === 'node') {
      (event.state === 'start' ? this.onNodeStart : this.onNodeComplete)?.call(this, event.node);
    } else if (event.type === 'finish') {
      this.onEnd?.();
    } else if (event.type === 'error' && !(this.#isEnding && this.#hasFailed)) {
      this.#fail(event.error);
    }
  }

  #fail({ node = '', message }: Failure): void {
    this.#hasFailed = true;
    this.onError?.(node, message);
  }
}

function unescapeBreaks(text: string): string {
  return text.replace(/"(?:[^"\\]|\\.)*"?|\\n/g, (found) => (found === '\\n' ? '\n' : found));
}
