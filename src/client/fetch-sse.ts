import { abortFailure, onAbort, sleep } from '../core/abort.ts';
import { backoffMs } from '../core/backoff.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { EventTooLargeError } from '../sse/limit.ts';
import { createSseParser, type SseEvent } from '../sse/parser.ts';
import { connectionFailure, ErrorBody, headOf } from './http-failure.ts';
import { type PreparedRequest, prepareRequest, type RequestOptions } from './request.ts';
import { redact, secretsOf } from './secrets.ts';
import { Watchdog } from './watchdog.ts';

export interface FetchSseOptions extends RequestOptions {
  signal?: AbortSignal | null;
  /** Whether to send the request again when its stream ends or breaks. Default: only a GET. */
  reconnect?: boolean;
  /** The wait before a reconnect, until the server sets one with `retry`. Default 1 s. */
  retryMs?: number;
  /** How many reconnects in a row may fail. Default 10. */
  maxRetries?: number;
  /** How long to wait for any byte. Default: no limit, since a plain stream may be quiet by design. */
  idleTimeoutMs?: number;
  lastEventId?: string;
  /** The largest line or event, in bytes. Default 16 MiB. */
  maxEventSize?: number;
}

/** What one connection leaves for the next. */
interface Position {
  lastEventId: string;
  retryMs: number;
  hasOpened: boolean;
  failures: number;
}

const MAX_BACKOFF_MS = 30_000;

/** Yields the events of a plain SSE stream. The server ends a reconnecting stream with a 204. */
export async function* fetchSse(url: string | URL, options: FetchSseOptions = {}): AsyncGenerator<SseEvent, void> {
  const request = prepareRequest(url, options);
  const { signal, reconnect = request.method === 'GET', maxRetries = 10, retryMs = 1000 } = options;
  const lastEventId = options.lastEventId ?? request.headers.get('last-event-id') ?? '';
  const position: Position = { lastEventId, retryMs, hasOpened: false, failures: 0 };
  for (;;) {
    const outcome = yield* connect(request, options, position);
    if (outcome === 'no-content' || (outcome === 'closed' && !reconnect)) return;
    let delayMs = position.retryMs;
    if (outcome !== 'closed') {
      const error = new StreamError(redact(outcome, secretsOf(url, request.headers)));
      if (!reconnect || !position.hasOpened || !error.retryable || position.failures >= maxRetries) throw error;
      const atLeastMs = Math.max(delayMs, error.retryAfterMs ?? 0);
      delayMs = backoffMs(position.failures++, { firstMs: delayMs, maxMs: MAX_BACKOFF_MS }, atLeastMs);
    }
    await sleep(delayMs, signal);
  }
}

async function* connect(
  request: PreparedRequest,
  { signal, idleTimeoutMs = Infinity, maxEventSize }: FetchSseOptions,
  position: Position,
): AsyncGenerator<SseEvent, 'closed' | 'no-content' | Failure> {
  if (signal?.aborted) return abortFailure(signal);
  const events: SseEvent[] = [];
  const parser = createSseParser({
    maxEventSize,
    lastEventId: position.lastEventId,
    onEvent: (event) => events.push(event),
    onRetry: (ms) => {
      position.retryMs = ms;
    },
  });
  const connection = new AbortController();
  let body: ReadableStreamDefaultReader<Uint8Array> | undefined;
  let interruption: Failure | undefined;
  const disconnect = (failure?: Failure): void => {
    interruption ??= failure;
    body?.cancel().catch(() => {});
    connection.abort();
  };
  const watchdog = new Watchdog({ idleTimeoutMs, keepAliveTimeoutMs: Infinity }, disconnect);
  const unsubscribe = onAbort(signal, () => disconnect(abortFailure(signal)));
  setLastEventId(request.headers, position.lastEventId);
  try {
    watchdog.wait(true);
    const response = await request.send(connection.signal);
    body = response.body?.getReader();
    if (response.status === 204) return 'no-content';
    if (!response.ok) return await failureOf(response, body);
    if (!body || !/^text\/event-stream\s*(?:;|$)/i.test(response.headers.get('content-type') ?? '')) {
      return { code: 'malformed', message: 'The response is not text/event-stream', status: response.status };
    }
    position.hasOpened = true;
    for (let read = await body.read(); !read.done; read = await body.read()) {
      watchdog.rest();
      position.failures = 0;
      parser.feed(read.value);
      position.lastEventId = parser.lastEventId;
      yield* events.splice(0);
      watchdog.wait(true);
    }
    return interruption ?? 'closed';
  } catch (error) {
    if (!(error instanceof EventTooLargeError)) return interruption ?? connectionFailure(error, body !== undefined);
    yield* events;
    return { code: 'too_large', message: error.message };
  } finally {
    watchdog.stop();
    unsubscribe();
    disconnect();
  }
}

/** The standard sends the id as UTF-8, and a header holds one byte for each character. */
function setLastEventId(headers: Headers, id: string): void {
  if (id === '') headers.delete('last-event-id');
  else
    headers.set(
      'last-event-id',
      Array.from(new TextEncoder().encode(id), (byte) => String.fromCharCode(byte)).join(''),
    );
}

async function failureOf(
  response: Response,
  body: ReadableStreamDefaultReader<Uint8Array> | undefined,
): Promise<Failure> {
  const errorBody = new ErrorBody(headOf(response));
  for (;;) {
    // If the error's body cannot be read, its status is still what to report.
    const read = await body?.read().catch(() => undefined);
    if (read?.value === undefined || !errorBody.add(read.value)) return errorBody.failure;
  }
}
