import { sleep } from '../core/abort.ts';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import type { Message } from '../core/messages.ts';
import type {
  PageOptions,
  RunInfo,
  SessionHistory,
  SessionInfo,
  SessionList,
  UsageOptions,
  UsageReport,
} from '../core/relay-types.ts';
import { StreamError } from '../core/stream-error.ts';
import { EventQueue } from './answer-stream.ts';
import { connectionFailure, headOf, httpFailure } from './http-failure.ts';
import { type Fetch, prepareRequest, type RequestOptions } from './request.ts';
import { RunFeed, type RunSource, type RunStream } from './run-feed.ts';

export interface RelayClientOptions {
  baseUrl: string | URL;
  /** A function is called for each request, and once more with `refresh: true` if the relay refuses its token. */
  token?: string | ((request: { refresh: boolean }) => string | Promise<string>);
  headers?: Record<string, string>;
  fetch?: Fetch;
  /** Silence for this long means a dead connection. Default 45 s, three times the relay's heartbeat. */
  idleTimeoutMs?: number;
  /** How long to keep trying while the relay cannot be reached. Default 2 minutes. */
  retryForMs?: number;
}

export interface AttachOptions {
  /** Aborts the reading. Only `stop` stops the run. */
  signal?: AbortSignal | null;
  onConnection?: RunSource['onConnection'];
}

export interface AskOptions extends AttachOptions {
  sessionId?: string;
  model?: string;
  /** Settings for the model, such as `temperature` and `tools`. */
  params?: Record<string, unknown>;
  /** Default: a random one. Give your own to find the same run again after a page reload. */
  idempotencyKey?: string;
}

const BACKOFF: Backoff = { firstMs: 100, maxMs: 5000 };

/** Talks to a relay. It retries what is safe to repeat, and never starts a second generation. */
export class RelayClient {
  readonly #options: RelayClientOptions;
  readonly #baseUrl: string;
  readonly #idleTimeoutMs: number;

  constructor(options: RelayClientOptions) {
    this.#options = options;
    this.#baseUrl = String(options.baseUrl).replace(/\/+$/, '');
    this.#idleTimeoutMs = options.idleTimeoutMs ?? 45_000;
  }

  /** Starts a run at once. Messages are added to the session's history. */
  ask(input: string | Message[], options: AskOptions = {}): RunStream {
    const { sessionId, model, params, idempotencyKey = randomKey() } = options;
    const body = JSON.stringify({
      ...params,
      [typeof input === 'string' ? 'input' : 'messages']: input,
      model,
      session_id: sessionId,
    });
    return this.#stream(undefined, 0, options, { body, headers: { 'idempotency-key': idempotencyKey } });
  }

  /** Reads a run from its start, or from after an event's sequence number. */
  attach(runId: string, options: AttachOptions & { after?: number } = {}): RunStream {
    return this.#stream(runId, options.after ?? 0, options, {});
  }

  /** Stops a run and keeps its partial answer. A run that has ended stays as it is. */
  stop(runId: string): Promise<RunInfo> {
    return this.#call('POST', `/v1/runs/${encodeURIComponent(runId)}/cancel`);
  }

  run(runId: string): Promise<RunInfo> {
    return this.#call('GET', `/v1/runs/${encodeURIComponent(runId)}`);
  }

  /** The most recently used first. With `search`, only those whose title contains it, in either case. */
  sessions({ limit, cursor, search }: PageOptions & { search?: string } = {}): Promise<SessionList> {
    return this.#call('GET', `/v1/sessions${queryOf({ limit, cursor, search })}`);
  }

  history(sessionId: string, { limit, cursor }: PageOptions = {}): Promise<SessionHistory> {
    return this.#call('GET', `/v1/sessions/${encodeURIComponent(sessionId)}${queryOf({ limit, cursor })}`);
  }

  renameSession(sessionId: string, title: string): Promise<SessionInfo> {
    return this.#call('PATCH', `/v1/sessions/${encodeURIComponent(sessionId)}`, { title });
  }

  deleteSession(sessionId: string): Promise<void> {
    return this.#call('DELETE', `/v1/sessions/${encodeURIComponent(sessionId)}`);
  }

  /** Stops the user's runs, and erases them with all the user's sessions. Their usage stays. */
  eraseSessions(): Promise<void> {
    return this.#call('DELETE', '/v1/sessions?all=true');
  }

  /** Usage by day, user and model: the user's own, or everyone's with the scope `tokenwire:usage`. */
  usage({ userId, ...options }: UsageOptions = {}): Promise<UsageReport> {
    return this.#call('GET', `/v1/usage${queryOf({ ...options, user_id: userId })}`);
  }

  #stream(
    knownId: string | undefined,
    after: number,
    { signal, onConnection }: AttachOptions,
    start: Request,
  ): RunStream {
    const source: RunSource = {
      signal,
      onConnection,
      idleTimeoutMs: this.#idleTimeoutMs,
      retryDelay: (error, attempt, failingForMs) => this.#retryDelay(error, attempt, failingForMs),
      connect: (runId, cursor, abort) =>
        runId === undefined
          ? this.#send('/v1/runs', start, abort)
          : this.#send(`/v1/runs/${encodeURIComponent(runId)}/events?after=${cursor}`, {}, abort),
    };
    const stream = new EventQueue((sink) => new RunFeed(sink, source, knownId, after));
    const { started } = stream.feed;
    const stop = async (): Promise<RunInfo> => this.stop(knownId ?? (await started.catch(findAgain)).runId);
    // The relay may have started the run without our learning its id. Posting the same idempotency key finds it.
    const findAgain = async (error: StreamError): RunStream['started'] => {
      if (error.code !== 'aborted') throw error;
      const again = this.#stream(undefined, 0, {}, start);
      return again.started.finally(() => again.close());
    };
    return Object.assign(stream, { started, stop });
  }

  async #call<T>(method: string, path: string, body?: object): Promise<T> {
    const startedAt = performance.now();
    for (let attempt = 0; ; attempt++) {
      let error: StreamError;
      try {
        const response = await this.#send(path, { method, body }, AbortSignal.timeout(this.#idleTimeoutMs));
        const text = await response.text();
        // An earlier try may have deleted it, and lost only its reply.
        if (response.status === 204 || (method === 'DELETE' && attempt > 0 && response.status === 404))
          return undefined as T;
        if (response.ok) return JSON.parse(text);
        error = new StreamError(httpFailure(headOf(response), text));
      } catch (cause) {
        error = new StreamError(cause instanceof SyntaxError ? NOT_A_RELAY : connectionFailure(cause, false));
      }
      const delayMs = this.#retryDelay(error, attempt, performance.now() - startedAt);
      if (delayMs === undefined) throw error;
      await sleep(delayMs);
    }
  }

  async #send(path: string, request: Request, signal: AbortSignal, refresh = false): Promise<Response> {
    const { token, fetch } = this.#options;
    const bearer = typeof token === 'function' ? await tokenFrom(token, refresh) : token;
    const headers = {
      ...this.#options.headers,
      ...request.headers,
      ...(bearer && { authorization: `Bearer ${bearer}` }),
    };
    const response = await prepareRequest(this.#baseUrl + path, { ...request, headers, fetch }).send(signal);
    if (response.status !== 401 || refresh || typeof token !== 'function') return response;
    await response.body?.cancel();
    return this.#send(path, request, signal, true);
  }

  #retryDelay(error: StreamError, attempt: number, failingForMs: number): number | undefined {
    // Behind a load balancer, the next try may reach an instance that is not the one shutting down.
    const delayMs = backoffMs(attempt, BACKOFF, attempt === 0 && error.status === 503 ? 0 : error.retryAfterMs);
    return error.retryable && failingForMs + delayMs <= (this.#options.retryForMs ?? 120_000) ? delayMs : undefined;
  }
}

type Request = Pick<RequestOptions, 'method' | 'body'> & { headers?: Record<string, string> };

const NOT_A_RELAY = { code: 'malformed', message: 'The reply is not JSON: check baseUrl' } as const;

/** A token callback that fails for a lost network is tried again. Any other failure means that the user must log in. */
async function tokenFrom(
  callback: Exclude<RelayClientOptions['token'], string | undefined>,
  refresh: boolean,
): Promise<string> {
  try {
    return await callback({ refresh });
  } catch (cause) {
    if (cause instanceof TypeError) throw cause;
    throw new StreamError({ code: 'unauthorized', message: 'The token callback failed', cause });
  }
}

function queryOf({ cursor, ...fields }: Record<string, string | number | null | undefined>): string {
  const query = new URLSearchParams(cursor ? { cursor: String(cursor) } : {});
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) query.set(name, String(value));
  return `?${query}`;
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}
