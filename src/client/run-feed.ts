import { abortFailure, onAbort } from '../core/abort.ts';
import { type Answer, AnswerBuilder } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import type { RunInfo } from '../core/relay-types.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { tokenwire } from '../decode/dialects/tokenwire.ts';
import { type AnswerStream, CLOSED, type EventFeed, type EventSink } from './answer-stream.ts';
import { BodyFeed } from './body-feed.ts';

/** A run's events, each once, however often the connection breaks. Closing it leaves the run going. */
export interface RunStream extends AnswerStream {
  /** Resolves once the relay has accepted the run. */
  readonly started: Promise<{ runId: string; sessionId: string }>;
  /** Stops the run, also before its first token. The stream then ends with the code `aborted`. */
  stop(): Promise<RunInfo>;
}

export interface RunSource {
  /** Sends the request for the events after a cursor. The run's id is unknown until a response has named it. */
  connect(runId: string | undefined, after: number, signal: AbortSignal): Promise<Response>;
  /** How long to wait before another try, or undefined to give up. */
  retryDelay(error: StreamError, attempt: number, failingForMs: number): number | undefined;
  onConnection?: (state: 'connected' | 'reconnecting', error?: StreamError) => void;
  idleTimeoutMs: number;
  signal: AbortSignal | null | undefined;
}

/** A connection that has lasted this long was healthy, even if its run was silent. */
const HEALTHY_MS = 10_000;

/** Joins the connections to one run into one feed. */
export class RunFeed implements EventFeed {
  readonly started: RunStream['started'];
  readonly #sink: EventSink;
  readonly #source: RunSource;
  readonly #answer = new AnswerBuilder();
  readonly #unsubscribe: () => void;
  #onStarted!: (ids: Awaited<RunStream['started']>) => void;
  #onNeverStarted!: (error: StreamError) => void;
  #connection: BodyFeed | undefined = undefined;
  #timer: ReturnType<typeof setTimeout> | undefined = undefined;
  #runId: string | undefined;
  #cursor: number;
  #attempt = 0;
  #failingSince = 0;
  #connectedAt: number | undefined = undefined;
  #hasEnded = false;

  constructor(sink: EventSink, source: RunSource, runId: string | undefined, after: number) {
    this.#sink = sink;
    this.#source = source;
    this.#runId = runId;
    this.#cursor = after;
    this.started = new Promise((resolve, reject) => {
      this.#onStarted = resolve;
      this.#onNeverStarted = reject;
    });
    // The stream reports the same error, so a caller who never awaits `started` gets no unhandled rejection.
    this.started.catch(() => {});
    const abort = (): void => this.#fail(abortFailure(source.signal));
    this.#unsubscribe = onAbort(source.signal, abort);
    if (source.signal?.aborted) abort();
    else this.#connect();
  }

  pull(): void {
    this.#connection?.pull();
  }

  close(): void {
    this.#fail(CLOSED);
  }

  answer(): Answer {
    return this.#answer.build();
  }

  #connect(): void {
    const { idleTimeoutMs } = this.#source;
    // The relay joins stored pieces, so one event may be larger than the usual limit allows.
    const options = {
      dialect: tokenwire,
      idleTimeoutMs,
      keepAliveTimeoutMs: Infinity,
      maxEventSize: 2 ** 27,
    } as const;
    const sink = { push: (event: StreamEvent) => this.#take(event, connection), flush: () => this.#sink.flush() };
    const connection: BodyFeed = new BodyFeed(sink, options, { forgets: true });
    this.#connection = connection;
    this.#connectedAt = undefined;
    connection.request((signal) => this.#request(signal));
  }

  async #request(signal: AbortSignal): Promise<Response> {
    let response = await this.#source.connect(this.#runId, this.#cursor, signal);
    // The cursor is already past the run's ending: ask for that event again, since the stream must end with it.
    if (response.status === 204) response = await this.#source.connect(this.#runId, --this.#cursor, signal);
    if (!response.ok) return response;
    this.#connectedAt = performance.now();
    const [runId, sessionId] = ['x-run-id', 'x-session-id'].map((name) => response.headers.get(name));
    if (runId && sessionId) this.#started(runId, sessionId);
    this.#source.onConnection?.('connected');
    return response;
  }

  #started(runId: string, sessionId: string): void {
    this.#runId = runId;
    this.#onStarted({ runId, sessionId });
  }

  #take(event: StreamEvent, { reader: { decoder } }: BodyFeed): void {
    if (this.#hasEnded) return;
    if (event.type === 'error') {
      const { error } = event;
      this.#answer.add(event);
      if (decoder.hasReportedError || !this.#reconnect(error)) this.#fail({ ...error.toJSON(), cause: error.cause });
      return;
    }
    this.#cursor = Number(decoder.lastEventId);
    this.#attempt = 0;
    this.#answer.add(event);
    if (event.type === 'start') this.#started(event.runId, event.sessionId);
    if (event.type === 'finish') this.#release();
    this.#sink.push(event);
  }

  #reconnect(error: StreamError): boolean {
    const now = performance.now();
    if (now - (this.#connectedAt ?? now) > HEALTHY_MS) this.#attempt = 0;
    if (this.#attempt === 0) this.#failingSince = now;
    // Before a run exists, a 429 means that the relay refuses to start it, which the caller must hear.
    if (error.code === 'rate_limited' && this.#runId === undefined) return false;
    const delayMs = this.#source.retryDelay(error, this.#attempt++, now - this.#failingSince);
    if (delayMs === undefined) return false;
    this.#timer = setTimeout(() => this.#connect(), delayMs);
    this.#source.onConnection?.('reconnecting', error);
    return true;
  }

  #fail(failure: Failure): void {
    if (this.#hasEnded) return;
    this.#release();
    this.#connection?.close();
    const error = new StreamError(failure, this.#answer.build());
    this.#onNeverStarted(error);
    this.#sink.push({ type: 'error', error });
  }

  #release(): void {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    this.#unsubscribe();
  }
}
