import type { Answer } from '../core/answer.ts';
import { type AnswerEvent, isTerminal, type StreamEvent } from '../core/events.ts';
import type { Failure } from '../core/stream-error.ts';

export interface AnswerStream extends AsyncIterable<AnswerEvent> {
  /** Reads to the end, with or without iteration. Rejects with a `StreamError`, whose `partial` holds what came. */
  answer(): Promise<Answer>;
  /** Closes the connection. An unfinished stream ends with the code `aborted`. */
  close(): void;
}

/** Where a stream's events come from. */
export interface EventFeed {
  /** Asks for more. Every request ends in a call of `EventSink.flush`, and asking again before then does nothing. */
  pull(): void;
  /** Must push the last event before it returns. */
  close(): void;
  answer(): Answer;
}

export interface EventSink {
  push(event: StreamEvent): void;
  /** The events of one read have all been pushed. */
  flush(): void;
}

export const CLOSED: Failure = { code: 'aborted', message: 'The stream was closed before its end' };

type Step = IteratorResult<AnswerEvent, undefined>;

const DONE: Step = Object.freeze({ done: true, value: undefined });

/** Hands out events as they are asked for. Written by hand: an async generator costs several promises an event. */
export class EventQueue<Feed extends EventFeed>
  implements AnswerStream, EventSink, AsyncIterator<AnswerEvent, undefined>
{
  readonly feed: Feed;
  /** Reused from index 0 whenever it runs empty: allocating a list for each read costs as much as decoding a token. */
  readonly #events: (StreamEvent | undefined)[] = [];
  #pushed = 0;
  #taken = 0;
  #isIterated = false;
  #last: StreamEvent | undefined = undefined;
  /** Pending `next` calls, the oldest last, so that `pop` takes it. */
  readonly #waiting: ((step: Step | Promise<Step>) => void)[] = [];
  #ended: Promise<void> | undefined = undefined;
  #onEnded: (() => void) | undefined = undefined;

  constructor(open: (sink: EventSink) => Feed) {
    this.feed = open(this);
  }

  push(event: StreamEvent): void {
    // With only `answer()` waiting, nobody takes extras from the queue, and no size limit counts them.
    if (event.type === 'extra' && this.#ended !== undefined && !this.#isIterated) return;
    this.#events[this.#pushed++] = event;
    if (!isTerminal(event)) return;
    this.#last = event;
    this.flush();
  }

  flush(): void {
    while (this.#waiting.length > 0 && this.#isReady()) this.#waiting.pop()?.(this.#take());
    if (this.#last !== undefined) this.#onEnded?.();
    else if (this.#waiting.length > 0 || this.#ended !== undefined) this.feed.pull();
  }

  [Symbol.asyncIterator](): this {
    this.#isIterated = true;
    return this;
  }

  next(): Promise<Step> {
    if (this.#waiting.length === 0 && this.#isReady()) return Promise.resolve(this.#take());
    const step = new Promise(this.#wait);
    this.feed.pull();
    return step;
  }

  return(): Promise<Step> {
    for (const resolve of this.#waiting.splice(0)) resolve(DONE);
    this.close();
    this.#taken = this.#pushed;
    return Promise.resolve(DONE);
  }

  close(): void {
    if (this.#last === undefined) this.feed.close();
  }

  async answer(): Promise<Answer> {
    this.#ended ??= new Promise((resolve) => {
      this.#onEnded = resolve;
    });
    this.flush();
    await this.#ended;
    if (this.#last?.type === 'error') throw this.#last.error;
    return this.feed.answer();
  }

  readonly #wait = (resolve: (step: Step | Promise<Step>) => void): void => {
    if (this.#waiting.length === 0) this.#waiting.push(resolve);
    else this.#waiting.unshift(resolve);
  };

  #isReady(): boolean {
    return this.#taken < this.#pushed || this.#last !== undefined;
  }

  #take(): Step | Promise<Step> {
    if (this.#taken === this.#pushed) return DONE;
    const event = this.#events[this.#taken] as StreamEvent;
    this.#events[this.#taken++] = undefined;
    if (this.#taken === this.#pushed) this.#taken = this.#pushed = 0;
    return event.type === 'error' ? Promise.reject(event.error) : { done: false, value: event };
  }
}
