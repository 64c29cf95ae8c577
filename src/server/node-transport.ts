import { type IncomingHttpHeaders, type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { sharingResult } from '../core/shared-result.ts';
import { chunkPacer } from './pacing.ts';
import type { Body, Caller, Sender, Transport } from './transport.ts';

const MAX_DIRECT_LENGTH = 4096;

const bytesOf = sharingResult((text: string) => Buffer.from(text));

/** How many refused bodies are being thrown away. */
let discarding = 0;

/** Express and its like add these to Node's request. */
type FrameworkRequest = IncomingMessage & { body?: unknown; originalUrl?: string };

/** The adapter for Node's HTTP server, and for the frameworks on top of it. */
export class NodeTransport implements Transport {
  readonly sender: Sender;
  readonly method: string;
  readonly url: string;
  readonly originalUrl: string;
  readonly headers: IncomingHttpHeaders;
  readonly #request: FrameworkRequest;
  readonly #response: ServerResponse;
  /** Set where chunks may bypass the response: `response.write` makes four writes of each, and then gathers them. */
  #socket: Socket | undefined = undefined;
  #drained: PromiseWithResolvers<void> | undefined = undefined;

  constructor(request: FrameworkRequest, response: ServerResponse, caller?: Caller) {
    this.sender = caller ? { request, caller } : { request };
    this.#request = request;
    this.method = request.method ?? 'GET';
    // A client that takes the relay for a proxy sends a whole URL, which RFC 9112 says to accept.
    this.url = (request.url ?? '/').replace(/^https?:\/\/[^/?]*/i, '');
    this.originalUrl = request.originalUrl ?? this.url;
    this.headers = request.headers;
    this.#response = response;
  }

  get remoteAddress(): string | undefined {
    return this.#request.socket.remoteAddress;
  }

  body(): Body {
    return this.#request.readableEnded ? { parsed: this.#request.body } : this.#chunks();
  }

  reply(status: number, headers: Record<string, string>, body: string | Uint8Array | undefined): void {
    if (this.#hasUnreadBody) this.#discardBody().catch(() => {});
    const bytes = typeof body === 'string' ? Buffer.from(body) : body;
    this.#response.writeHead(status, bytes ? { ...headers, 'Content-Length': bytes.length } : headers).end(bytes);
  }

  open(headers: Record<string, string>): void {
    const response = this.#response;
    response.writeHead(200, headers).flushHeaders();
    // HTTP/2, HEAD, a pipelined request and middleware that wraps `write` all need the response's own way.
    const isPlain = response.chunkedEncoding && response.write === ServerResponse.prototype.write;
    this.#socket = (isPlain && response.socket) || undefined;
    const wake = (): void => {
      this.#drained?.resolve();
      this.#drained = undefined;
    };
    response.on('drain', wake).on('close', wake);
  }

  write(text: string): Promise<void> | undefined {
    const socket = this.#socket;
    // Only the response reports a drain, so it takes over once the client lags.
    if (socket?.writableLength === 0 && socket.writable && text.length < MAX_DIRECT_LENGTH) {
      socket.write(`${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`);
      return undefined;
    }
    // As bytes, what a slow client has not taken yet lies outside the heap.
    if (this.#response.write(bytesOf(text)) || this.#response.destroyed) return undefined;
    this.#drained ??= Promise.withResolvers();
    return this.#drained.promise;
  }

  end(): void {
    this.#response.end();
  }

  destroy(): void {
    // A pipelined response has no socket of its own yet.
    this.#request.socket.destroy();
  }

  onClose(listener: () => void): void {
    if (this.#response.closed || this.#request.socket.destroyed) listener();
    else this.#response.once('close', listener);
  }

  get #hasUnreadBody(): boolean {
    const { complete, destroyed, headers } = this.#request;
    return !complete && !destroyed && ('content-length' in headers || 'transfer-encoding' in headers);
  }

  async *#chunks(): AsyncGenerator<Uint8Array, void> {
    // Destroying the request would take the socket with it, and a refusal would never arrive.
    for await (const chunk of this.#request.iterator({ destroyOnReturn: false })) {
      yield chunk;
      if (!this.#request.complete) await new Promise<void>((resume) => chunkPacer.admit(resume));
    }
  }

  /** Some clients read a refusal only once they have sent their whole body. Node would discard it too, but unpaced. */
  async #discardBody(): Promise<void> {
    const request = this.#request;
    // Once its response has ended, Node no longer tells a request that its client has gone.
    const abandon = (): void => void request.destroy();
    request.socket.once('close', abandon);
    discarding++;
    try {
      // All such bodies together get one chunk each millisecond.
      for await (const _ of this.#chunks()) await delay(discarding);
    } finally {
      discarding--;
      request.socket?.off('close', abandon);
    }
  }
}
