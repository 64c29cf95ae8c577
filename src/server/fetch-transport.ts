import type { IncomingHttpHeaders } from 'node:http';
import { FREE_BYTES } from './budget.ts';
import { chunkPacer } from './pacing.ts';
import type { Body, Caller, Transport } from './transport.ts';

/** nginx's status for a request whose client left before the response. Only the application's log sees it. */
const CLIENT_LEFT = 499;
const DROPPED = 'The relay dropped this response';

/** The adapter for servers that take a `Request` and return a `Response`, such as Next, Hono and Deno. */
export class FetchTransport implements Transport {
  readonly method: string;
  readonly url: string;
  readonly originalUrl: string;
  readonly headers: IncomingHttpHeaders;
  readonly remoteAddress: undefined = undefined;
  readonly sender: { caller: Caller; request: { headers: IncomingHttpHeaders } };
  readonly #request: Request;
  readonly #response = Promise.withResolvers<Response>();
  #upload: ReadableStreamDefaultReader<Uint8Array> | undefined = undefined;
  #output: ReadableStreamDefaultController<Uint8Array> | undefined = undefined;
  /** Bytes written since the server last asked for more. A server asks once its socket has taken what came before. */
  #unsent = 0;
  #drained: PromiseWithResolvers<void> | undefined = undefined;
  #hasEnded = false;
  /** Undefined once it has closed. */
  #listeners: (() => void)[] | undefined = [];

  constructor(request: Request, caller: Caller) {
    const { host, pathname, search } = new URL(request.url);
    this.method = request.method;
    this.url = this.originalUrl = pathname + search;
    // HTTP/2 has no Host header.
    this.headers = { host, ...Object.fromEntries(request.headers) };
    this.sender = { caller, request: { headers: this.headers } };
    this.#request = request;
    if (request.signal.aborted) this.#onAbort();
    else request.signal.addEventListener('abort', this.#onAbort);
  }

  /** Resolves as soon as the status and the headers are known. It never rejects. */
  get response(): Promise<Response> {
    return this.#response.promise;
  }

  body(): Body {
    return this.#request.bodyUsed ? { parsed: undefined } : this.#chunks();
  }

  reply(status: number, headers: Record<string, string>, body: string | Uint8Array | undefined): void {
    const bytes = typeof body === 'string' ? Buffer.from(body) : body;
    if (bytes === undefined) this.#respond(status, headers, null);
    else this.#respondWith(bytes, status, { ...headers, 'Content-Length': String(bytes.length) });
  }

  open(headers: Record<string, string>): void {
    this.#stream(200, headers);
    // Next sends the headers only with the first chunk, and a run may be silent for long.
    this.#output?.enqueue(new Uint8Array(0));
  }

  write(text: string): Promise<void> | undefined {
    if (this.#output === undefined) return undefined;
    const bytes = Buffer.from(text);
    this.#unsent += bytes.length;
    this.#output.enqueue(bytes);
    if (this.#unsent <= FREE_BYTES) return undefined;
    this.#drained ??= Promise.withResolvers();
    return this.#drained.promise;
  }

  end(): void {
    this.#hasEnded = true;
    // More than this is held against the budget until the server has taken it.
    if (this.#unsent <= FREE_BYTES) this.#finish();
  }

  destroy(): void {
    // The stream fails, because a clean end would pass half an answer off as the whole.
    this.#output?.error(new Error(DROPPED));
    this.#respond(503, {}, null);
  }

  onClose(listener: () => void): void {
    if (this.#listeners) this.#listeners.push(listener);
    else listener();
  }

  #respondWith(bytes: Uint8Array, status: number, headers: Record<string, string>): void {
    if (bytes.length <= FREE_BYTES) {
      this.#respond(status, headers, bytes as Uint8Array<ArrayBuffer>);
      return;
    }
    this.#stream(status, headers);
    this.#unsent = bytes.length;
    this.#output?.enqueue(bytes);
    this.end();
  }

  #respond(status: number, headers: Record<string, string>, body: BodyInit | null): void {
    this.#response.resolve(new Response(this.method === 'HEAD' ? null : body, { status, headers }));
    this.#close();
  }

  #stream(status: number, headers: Record<string, string>): void {
    // A server neither reads nor cancels the body of a HEAD.
    if (this.method === 'HEAD' || this.#listeners === undefined) {
      this.#respond(status, headers, null);
      return;
    }
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (output) => {
        this.#output = output;
      },
      pull: () => (this.#hasEnded ? this.#finish() : this.#wake()),
      cancel: () => this.#close(),
    };
    // With no queue to fill, `pull` is called only when the server waits and nothing is left to give it.
    this.#response.resolve(new Response(new ReadableStream(source, { highWaterMark: 0 }), { status, headers }));
  }

  #wake(): void {
    this.#unsent = 0;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  #finish(): void {
    this.#output?.close();
    this.#close();
  }

  /** The stream ends quietly, or Hono would log an error for every client that leaves. */
  readonly #onAbort = (): void => {
    this.#output?.close();
    this.#respond(CLIENT_LEFT, {}, null);
  };

  #close(): void {
    const listeners = this.#listeners ?? [];
    this.#listeners = undefined;
    this.#output = undefined;
    this.#request.signal.removeEventListener('abort', this.#onAbort);
    // This rejects a read that is waiting for more of the body.
    this.#upload?.releaseLock();
    this.#wake();
    for (const listener of listeners) listener();
  }

  /** The body is never cancelled: some servers close the socket then, and a refusal would not arrive. */
  async *#chunks(): AsyncGenerator<Uint8Array, void> {
    if (this.#listeners === undefined) throw new Error(DROPPED);
    const upload = this.#request.body?.getReader();
    this.#upload = upload;
    for (let read = await upload?.read(); read?.done === false; read = await upload?.read()) {
      yield read.value;
      if (read.value.length > FREE_BYTES) await new Promise<void>((resume) => chunkPacer.admit(resume));
    }
  }
}
