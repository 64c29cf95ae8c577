import { CLOSED, type EventFeed, EventQueue, type EventSink } from '../client/answer-stream.ts';
import { type Answer, AnswerBuilder } from '../core/answer.ts';
import type { AnswerEvent } from '../core/events.ts';
import type { Message } from '../core/messages.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { parseRun } from '../doors/runs/door.ts';
import type { Outlet, Reader } from '../runs/reader.ts';
import type { Relay } from '../runs/relay.ts';
import type { RunState } from '../store/records.ts';
import type { Slice } from '../store/slices.ts';
import { checkedUser } from './auth.ts';
import type { Context } from './context.ts';
import { idempotencyOf } from './idempotency.ts';
import type { Identity } from './options.ts';
import { checkParsed } from './request-body.ts';
import { traceOf } from './trace.ts';

export interface StartOptions {
  user: NonNullable<Identity>;
  /** A question, or messages. They are added to the session. */
  input: string | Message[];
  /** Default: the default model. */
  model?: string;
  /** Default: a new session. */
  sessionId?: string;
  /** Settings for the model, such as `temperature` and `tools`. */
  params?: Record<string, unknown>;
  /** What `beforeRun` and the producer get as `body`. */
  body?: Record<string, unknown>;
  /** The same key with the same options gives the same run, so a job that is tried again starts no second one. */
  idempotencyKey?: string;
}

/** A run that goes on whether or not it is read. Each iteration, and each `answer()`, reads it from its start. */
export interface StartedRun extends AsyncIterable<AnswerEvent> {
  readonly runId: string;
  readonly sessionId: string;
  /** Rejects with a `StreamError` unless the run completes. Its `partial` holds what came. */
  answer(): Promise<Answer>;
  /** Stops the run and keeps its partial answer. */
  stop(): Promise<void>;
}

/** Starts a run for the application's own code, by the rules of `POST /v1/runs`. */
export async function startRun(context: Context, options: StartOptions): Promise<StartedRun> {
  const { relay, driver, allowances } = context;
  const { input, model, sessionId, params, body = {}, idempotencyKey } = options;
  const trace = traceOf({});
  try {
    const user = checkedUser(options.user);
    const fields = { ...params, [Array.isArray(input) ? 'messages' : 'input']: input, model, session_id: sessionId };
    const run = await driver.startRun(parseRun(checkParsed(fields), user, context), {
      user,
      trace,
      body,
      idempotency: idempotencyOf(idempotencyKey, 'start', { fields, body }),
      claim: allowances.incoming.claim(user.id),
    });
    const read = (): EventQueue<StoredFeed> => new EventQueue((sink) => new StoredFeed(sink, relay, run));
    return {
      runId: run.id,
      sessionId: run.sessionId,
      [Symbol.asyncIterator]: () => read()[Symbol.asyncIterator](),
      answer: () => read().answer(),
      stop: async () => void (await relay.stop(run)),
    };
  } catch (thrown) {
    throw driver.explain(thrown, trace);
  }
}

/** Feeds a run's events to a queue, a slice each time that the queue runs empty. */
class StoredFeed implements EventFeed, Outlet {
  readonly #sink: EventSink;
  readonly #answer = new AnswerBuilder();
  readonly #reader: Reader;
  #pulled: PromiseWithResolvers<void> | undefined = undefined;
  #hasEnded = false;

  constructor(sink: EventSink, relay: Relay, run: RunState) {
    this.#sink = sink;
    this.#reader = relay.read(run, 0, this);
  }

  pull(): void {
    this.#pulled?.resolve();
    this.#pulled = undefined;
  }

  close(): void {
    this.#reader.close();
    this.pull();
    this.#fail(CLOSED);
  }

  answer(): Answer {
    return this.#answer.build();
  }

  write({ events }: Slice): Promise<void> | undefined {
    this.#pulled = Promise.withResolvers();
    for (const event of events.map(deserialiseEvent)) {
      this.#answer.add(event);
      if (event.type === 'error') this.#fail(event.error.toJSON());
      else this.#sink.push(event);
      if (event.type === 'finish') this.#hasEnded = true;
    }
    this.#sink.flush();
    return this.#pulled?.promise;
  }

  end(error?: StreamError): void {
    if (error) this.#fail(error.toJSON());
  }

  #fail(failure: Failure): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#sink.push({ type: 'error', error: new StreamError(failure, this.#answer.build()) });
  }
}
