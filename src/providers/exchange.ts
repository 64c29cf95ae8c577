import type { IncomingHttpHeaders } from 'node:http';
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { type ReadOptions, ResponseDecoder } from '../client/response-decoder.ts';
import { type FailureEvent, type FinishEvent, isTerminal } from '../core/events.ts';
import type { Emit } from './producer.ts';

export interface ExchangeOptions extends ReadOptions {
  url: URL;
  headers: Record<string, string>;
  body: string;
  secrets: string[];
  endsByClosing: boolean;
}

/** After the answer's end, the body gets this long to end too, so that the connection can serve again. */
const LINGER_MS = 1000;
/** A pooled connection that had been closed fails sooner than this. A later failure may follow a generation. */
const STALE_CONNECTION_MS = 2000;

// None is asked for, since compressors hold tokens back, but some gateways compress all the same.
const DECOMPRESSORS = new Map<unknown, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** Sends one request and emits its events, apart from the last, which it resolves. */
export function exchange(
  dispatcher: Dispatcher,
  options: ExchangeOptions,
  emit: Emit,
): Promise<FinishEvent | FailureEvent> {
  return new Promise((resolve) => {
    const handler = new Exchange(options, emit, resolve);
    const { url, headers, body } = options;
    if (!handler.start()) return;
    // The reader keeps its own time, and undici's limits of 300 s would overrule a longer one.
    const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
    dispatcher.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method: 'POST', headers, body, ...timeouts },
      handler,
    );
  });
}

/** Takes bytes straight from undici's parser, with no stream or promise between the socket and the decoder. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #reader: ResponseDecoder;
  #controller: Dispatcher.DispatchController | undefined = undefined;
  #decompressor: Transform | undefined = undefined;
  #backlog: Promise<void> | undefined = undefined;
  #linger: NodeJS.Timeout | undefined = undefined;
  #isClosed = false;
  /** While the request is out and no response has begun. */
  #sentAt = Infinity;

  constructor(options: ExchangeOptions, emit: Emit, resolve: (last: FinishEvent | FailureEvent) => void) {
    this.#reader = new ResponseDecoder(
      options,
      (event) => {
        if (!isTerminal(event)) {
          // A spent quota replaces the text with its message. The run fails instead, and keeps what it has stored.
          if (event.type !== 'replace') this.#backlog = emit(event);
          return;
        }
        if (event.type === 'error') this.#disconnect();
        else if (!this.#isClosed) this.#linger = setTimeout(() => this.#disconnect(), LINGER_MS).unref();
        this.#decompressor?.destroy();
        resolve(event);
      },
      { secrets: options.secrets, endsByClosing: options.endsByClosing, forgets: true },
    );
  }

  /** False if the signal has already ended it. */
  start(): boolean {
    this.#reader.start();
    this.#reader.expect();
    return !this.#reader.hasEnded;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    this.#sentAt = performance.now();
    if (this.#reader.hasEnded) this.#disconnect();
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#sentAt = Infinity;
    const encoding = headers['content-encoding']?.toString().toLowerCase();
    const decompressor = DECOMPRESSORS.get(encoding)?.();
    if (encoding && !decompressor && !/^(?:identity|none|utf-?8)$/.test(encoding)) {
      this.#reader.decoder.fail({ code: 'malformed', message: 'The upstream compresses with neither gzip nor Brotli' });
    }
    this.#decompressor = decompressor
      ?.on('data', (chunk: Uint8Array) => this.#read(chunk, decompressor))
      .on('drain', () => controller.resume())
      .on('end', () => this.#reader.end())
      .on('error', (error) => this.#reader.broke(error));
    this.#reader.head({ status, header: (name) => headers[name]?.toString() });
    this.#reader.expect();
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Uint8Array): void {
    if (this.#decompressor === undefined) this.#read(chunk, controller);
    else if (!this.#reader.hasEnded && !this.#decompressor.write(chunk)) controller.pause();
  }

  onResponseEnd(): void {
    this.#close();
    if (this.#decompressor === undefined) this.#reader.end();
    else this.#decompressor.end();
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    this.#close();
    if (performance.now() - this.#sentAt > STALE_CONNECTION_MS) {
      const message = 'The upstream took the request, and then closed the connection without answering';
      this.#reader.decoder.fail({ code: 'network', status: 502, retryable: false, message });
    }
    // What has arrived is read first.
    if (this.#decompressor === undefined || this.#reader.hasEnded) this.#reader.broke(error);
    else this.#decompressor.write('', () => this.#reader.broke(error));
  }

  #read(chunk: Uint8Array, source: { pause(): void; resume(): void }): void {
    this.#reader.body(chunk);
    const backlog = this.#backlog;
    if (backlog === undefined || this.#reader.hasEnded) {
      this.#reader.expect();
      return;
    }
    this.#backlog = undefined;
    source.pause();
    void backlog.then(() => {
      this.#reader.expect();
      source.resume();
    });
  }

  #close(): void {
    this.#isClosed = true;
    clearTimeout(this.#linger);
  }

  #disconnect(): void {
    if (!this.#isClosed) this.#controller?.abort(new Error('The run has ended'));
  }
}
