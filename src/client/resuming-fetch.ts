import { onAbort, sleep } from '../core/abort.ts';
import { backoffMs } from '../core/backoff.ts';
import { createSseParser } from '../sse/parser.ts';
import { Watchdog } from './watchdog.ts';

export interface ResumingFetchOptions {
  /** What sends each request. Default: the global `fetch`. */
  fetch?: typeof fetch;
  /** How long to keep trying once the connection has broken. Default 2 minutes. */
  retryForMs?: number;
  /** How long a silent connection is trusted. The relay sends a heartbeat every 15 s. Default 45 s. */
  idleTimeoutMs?: number;
}

/** The SSE comment by which a relay says that the run goes on, and that the error which follows is only its own. */
export const CUT_OFF_COMMENT = 'read on elsewhere';

const BACKOFF = { firstMs: 250, maxMs: 5000 };
/** What a proxy answers while its relay restarts, and a relay while it shuts down. */
const PASSING_STATUSES: ReadonlySet<number> = new Set([502, 503, 504]);
/** Above the relay's highest limit for a whole answer. */
const MAX_CHUNK_SIZE = 2 ** 27;

/** A `fetch` for the AI SDK's `DefaultChatTransport`. When an answer's connection breaks, it reads on from where it was. */
export function resumingFetch(options: ResumingFetchOptions = {}): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    const isPost = request.method === 'POST';
    // With a key, a question that is sent again finds the run that it started.
    if (isPost && !request.headers.has('idempotency-key'))
      request.headers.set('idempotency-key', crypto.getRandomValues(new Uint32Array(4)).join('-'));
    const link = new Link(request, options);
    const response = await link.send(request.url, request.method, request.body && (await request.arrayBuffer()));
    const [runId, chatId] = ['x-run-id', 'x-session-id'].map((name) => response.headers.get(name));
    if (!(response.body && runId && chatId && response.ok)) return response;

    const url = new URL(request.url);
    if (isPost) url.pathname = `${url.pathname.replace(/\/$/, '')}/${encodeURIComponent(chatId)}/stream`;
    url.searchParams.set('run_id', runId);
    url.searchParams.set('of', isPost ? 'post' : 'get');
    const frames = readFrames(link, response, url);
    const encoder = new TextEncoder();
    const body = new ReadableStream<Uint8Array>({
      async pull(controller): Promise<void> {
        const next = await frames.next();
        if (next.done) controller.close();
        else controller.enqueue(encoder.encode(next.value));
      },
      cancel: () => link.close(),
    });
    return new Response(body, response);
  };
}

/** Only whole chunks are passed on, so that their count is a cursor. */
async function* readFrames(link: Link, first: Response, url: URL): AsyncGenerator<string, void> {
  let count = 0;
  for (let response = first; ; response = await link.send(url.href, 'GET', null)) {
    if (!response.ok || response.body === null)
      throw new Error((await response.text()) || `The relay answered ${response.status}`);
    let frames = '';
    let state = 'open' as 'open' | 'cut-off' | 'done';
    const parser = createSseParser({
      maxEventSize: MAX_CHUNK_SIZE,
      onComment(text): void {
        if (text.trim() === CUT_OFF_COMMENT) state = 'cut-off';
      },
      onEvent({ data }): void {
        if (state !== 'open') return;
        frames += `data: ${data}\n\n`;
        count++;
        if (data === '[DONE]') state = 'done';
      },
    });
    for await (const bytes of link.read(response.body)) {
      parser.feed(bytes);
      if (frames !== '') {
        link.noteProgress();
        yield frames;
        frames = '';
      }
      if (state === 'done') return;
      if (state === 'cut-off') break;
    }
    // Worded as a browser words a lost connection, which `useChat` tells from other errors.
    if (!(await link.pause())) throw new TypeError('The network connection to the relay was lost');
    url.searchParams.set('after', String(count));
  }
}

/** The connections for one answer, one after another, and the patience between them. */
class Link {
  readonly #request: Request;
  readonly #options: ResumingFetchOptions;
  /** Aborts once the answer is no longer wanted. */
  readonly #wanted = new AbortController();
  #connection = new AbortController();
  #attempt = 0;
  #failingSince = 0;

  constructor(request: Request, options: ResumingFetchOptions) {
    this.#request = request;
    this.#options = options;
    if (request.signal.aborted) this.close();
    onAbort(request.signal, () => this.close());
  }

  close(): void {
    this.#wanted.abort(this.#request.signal.reason);
    this.#connection.abort(this.#request.signal.reason);
  }

  noteProgress(): void {
    this.#attempt = 0;
  }

  /** Sends a request until the relay answers it, or patience runs out. */
  async send(url: string, method: string, body: ArrayBuffer | null): Promise<Response> {
    const { headers, credentials } = this.#request;
    const send = this.#options.fetch ?? fetch;
    for (;;) {
      this.#wanted.signal.throwIfAborted();
      this.#connection = new AbortController();
      const watchdog = this.#watch();
      let response: Response;
      try {
        watchdog.wait(true);
        response = await send(url, { method, headers, credentials, body, signal: this.#connection.signal });
      } catch (error) {
        watchdog.stop();
        if (await this.pause()) continue;
        throw error;
      }
      watchdog.stop();
      // A 429 refuses a new question, and the user must hear that. For a reader it only means "later".
      const mayPass = PASSING_STATUSES.has(response.status) || (response.status === 429 && method === 'GET');
      if (!mayPass || !(await this.pause())) return response;
      this.#connection.abort();
    }
  }

  /** Ends without an error when the connection breaks or falls silent. */
  async *read(body: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array, void> {
    const reader = body.getReader();
    const watchdog = this.#watch();
    const openedAt = performance.now();
    try {
      for (;;) {
        watchdog.wait(true);
        const next = await reader.read().catch(() => undefined);
        watchdog.rest();
        if (next === undefined || next.done) return;
        // A tool may work for minutes with nothing but heartbeats to show.
        if (performance.now() - openedAt > BACKOFF.maxMs) this.noteProgress();
        yield next.value;
      }
    } finally {
      watchdog.stop();
      reader.cancel().catch(() => {});
    }
  }

  /** Waits before the next try, and tells whether there is to be one. It throws if the answer is no longer wanted. */
  async pause(): Promise<boolean> {
    const { signal } = this.#wanted;
    signal.throwIfAborted();
    if (this.#attempt === 0) this.#failingSince = performance.now();
    // Most breaks are over at once.
    const delayMs = this.#attempt++ === 0 ? 0 : backoffMs(this.#attempt - 2, BACKOFF);
    if (performance.now() + delayMs - this.#failingSince >= (this.#options.retryForMs ?? 120_000)) return false;
    await sleep(delayMs, signal);
    signal.throwIfAborted();
    return true;
  }

  #watch(): Watchdog {
    const { idleTimeoutMs = 45_000 } = this.#options;
    const connection = this.#connection;
    return new Watchdog({ idleTimeoutMs, keepAliveTimeoutMs: Infinity }, ({ message }) =>
      connection.abort(new TypeError(`The network connection to the relay was lost. ${message}`)),
    );
  }
}
