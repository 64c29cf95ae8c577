import type { AnswerEvent } from '../../core/events.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import type { StreamError } from '../../core/stream-error.ts';
import type { Reader } from '../../runs/reader.ts';
import type { Relay } from '../../runs/relay.ts';
import type { RunState } from '../../store/records.ts';

/** A run's events as `pushStream` takes them. It holds one slice at a time, so a slow socket reads on from the store. */
export class RunEvents implements AsyncIterable<AnswerEvent> {
  /** The sequence number of the event last yielded. */
  seq: number;
  /** The reading ended, but the run did not. */
  isCutOff = false;
  readonly #reader: Reader;
  #lines: string[] = [];
  #ending: { error: StreamError | undefined } | undefined = undefined;
  #onMore: (() => void) | undefined = undefined;
  #onTaken: (() => void) | undefined = undefined;

  constructor(relay: Relay, run: RunState, cursor: number) {
    this.seq = cursor;
    this.#reader = relay.read(run, cursor, {
      write: ({ events }) => this.#write(events),
      end: (error) => this.#end(error),
    });
  }

  close(): void {
    this.#reader.close();
    this.#end(undefined);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<AnswerEvent, void> {
    while (this.#lines.length > 0 || this.#ending === undefined) {
      if (this.#lines.length === 0) await this.#more();
      for (const line of this.#take()) {
        const event = deserialiseEvent(line);
        this.seq++;
        if (event.type !== 'error') {
          yield event;
          if (event.type === 'finish') return;
          continue;
        }
        if (event.error.code === 'quota_exhausted') yield { type: 'replace', text: event.error.message };
        throw event.error;
      }
    }
    const { error } = this.#ending;
    if (error !== undefined && error.code !== 'truncated') throw error;
    this.isCutOff = true;
  }

  #more(): Promise<void> {
    return new Promise((resolve) => {
      this.#onMore = resolve;
    });
  }

  #take(): string[] {
    const lines = this.#lines;
    this.#lines = [];
    this.#onTaken?.();
    this.#onTaken = undefined;
    return lines;
  }

  #write(lines: string[]): Promise<void> | undefined {
    const wake = this.#onMore;
    this.#onMore = undefined;
    this.#lines = this.#lines.length === 0 ? lines : this.#lines.concat(lines);
    if (wake !== undefined) return void wake();
    return new Promise((resolve) => {
      this.#onTaken = resolve;
    });
  }

  #end(error: StreamError | undefined): void {
    this.#ending = { error };
    this.#onMore?.();
  }
}
