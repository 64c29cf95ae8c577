import type { IncomingHttpHeaders } from 'node:http';
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { type Dispatcher, errors } from 'undici';
import { type ReadOptions, ResponseDecoder } from '../client/response-decoder.ts';
import {
  type AnswerEvent,
  type FailureEvent,
  type FinishEvent,
  isTerminal,
  type ReplaceEvent,
  type StreamEvent,
} from '../core/events.ts';
import { asObject } from '../core/json.ts';
import type { Emit } from './producer.ts';

export interface ExchangeOptions extends Omit<ReadOptions, 'signal'> {
  url: URL;
  headers: Record<string, string>;
  body: string;
  /** The only limit on time until the answer begins. `idleTimeoutMs` takes over from there. */
  firstPieceTimeoutMs: number;
  secrets: string[];
  endsByClosing: boolean;
}

export interface Listener {
  /** Gets every event but the last. */
  emit: Emit;
  onFirstPiece(): void;
  signal: AbortSignal;
}

export interface Outcome {
  last: FinishEvent | FailureEvent;
  /** Whether any of the answer was emitted, so that asking again would repeat it. */
  hasBegun: boolean;
  /** The `x-should-retry` header of an error, which the official SDKs obey. */
  shouldRetry: boolean | undefined;
}

/** After the answer's end, the body gets this long to end too, so that the connection can serve again. */
const LINGER_MS = 1000;

/** The extras that are part of the answer. Others, such as reports of progress, can be followed by a fresh start. */
const ANSWER_EXTRAS = /^(?:choice|content|content_block|item|audio|images|annotations|citations|executed_tools)$/;
/** The extras that only describe an answer. They wait for its first piece, or they would pass for the next request's. */
const HELD_EXTRAS = /^(?:usage|signature|thinking_blocks|reasoning_details|extra_content)$/;
/** Past this much of a body, nothing more is held. */
const MAX_HELD_BYTES = 1024 * 1024;

// The relay asks for no compression, which holds tokens back, but some gateways compress all the same.
const DECOMPRESSORS = new Map<unknown, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** Sends one request, and emits its events. */
export function exchange(dispatcher: Dispatcher, options: ExchangeOptions, listener: Listener): Promise<Outcome> {
  return new Promise((resolve) => {
    const handler = new Exchange(options, listener, resolve);
    const { url, headers, body } = options;
    if (!handler.start()) return;
    // The exchange keeps its own time, and undici's limits of 300 s would overrule a longer one.
    const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
    dispatcher.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method: 'POST', headers, body, ...timeouts },
      handler,
    );
  });
}

/** Takes bytes straight from undici's parser, with no stream or promise between the socket and the decoder. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #response: ResponseDecoder;
  #controller: Dispatcher.DispatchController | undefined = undefined;
  #decompressor: Transform | undefined = undefined;
  #backlog: Promise<void> | undefined = undefined;
  #linger: NodeJS.Timeout | undefined = undefined;
  #isClosed = false;
  readonly #listener: Listener;
  readonly #resolve: (outcome: Outcome) => void;
  readonly #firstPieceTimer: NodeJS.Timeout;
  #hasBegun = false;
  #hasResponse = false;
  #isRefused = false;
  #shouldRetry: boolean | undefined = undefined;
  #bytesRead = 0;
  readonly #held: AnswerEvent[] = [];
  /** Held until the next event or the end of the chunk, which tells whether it belongs to an error. */
  #replacement: ReplaceEvent | undefined = undefined;

  constructor(options: ExchangeOptions, listener: Listener, resolve: (outcome: Outcome) => void) {
    const { secrets, endsByClosing, firstPieceTimeoutMs } = options;
    this.#listener = listener;
    this.#resolve = resolve;
    this.#response = new ResponseDecoder({ ...options, signal: listener.signal }, (event) => this.#take(event), {
      secrets,
      endsByClosing,
      forgets: true,
    });
    const message = `The upstream did not begin its answer within ${firstPieceTimeoutMs / 1000} s`;
    const timeOut = (): void => this.#response.decoder.fail({ code: 'timeout', message });
    this.#firstPieceTimer = setTimeout(timeOut, firstPieceTimeoutMs);
  }

  /** False if the signal has already ended it. */
  start(): boolean {
    this.#response.start();
    return !this.#response.hasEnded;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#response.hasEnded) this.#disconnect();
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#hasResponse = true;
    this.#isRefused = status > 299;
    const advice = headers['x-should-retry'];
    if (this.#isRefused && (advice === 'true' || advice === 'false')) this.#shouldRetry = advice === 'true';
    const encoding = headers['content-encoding']?.toString().toLowerCase();
    const decompressor = DECOMPRESSORS.get(encoding)?.();
    if (encoding && !decompressor && !/^(?:identity|none|utf-?8)$/.test(encoding)) {
      this.#response.decoder.fail({
        code: 'malformed',
        message: 'The upstream compresses with neither gzip nor Brotli',
      });
    }
    this.#decompressor = decompressor
      ?.on('data', (chunk: Uint8Array) => this.#read(chunk, decompressor))
      .on('drain', () => controller.resume())
      .on('end', () => this.#response.end())
      .on('error', (error) => this.#response.broke(error));
    this.#response.head({ status, header: (name) => headers[name]?.toString() });
    this.#expect();
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Uint8Array): void {
    if (this.#decompressor === undefined) this.#read(chunk, controller);
    else if (!this.#response.hasEnded && !this.#decompressor.write(chunk)) controller.pause();
  }

  onResponseEnd(): void {
    this.#close();
    if (this.#decompressor === undefined) this.#response.end();
    else this.#decompressor.end();
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    this.#close();
    // No failure to connect: the upstream did answer, and asking again would pay for another generation.
    const isUnreadable = error instanceof errors.HeadersOverflowError || error instanceof errors.HTTPParserError;
    if (isUnreadable && !this.#hasResponse) {
      const message = `The headers of the upstream's response cannot be read (${error.message})`;
      this.#response.decoder.fail({ code: 'malformed', message });
    }
    // What has arrived is read first.
    if (this.#decompressor === undefined || this.#response.hasEnded) this.#response.broke(error);
    else this.#decompressor.write('', () => this.#response.broke(error));
  }

  #take(event: StreamEvent): void {
    // A spent quota replaces the text with its message. The run fails instead, and keeps what it has stored.
    if (event.type === 'error' && event.error.code === 'quota_exhausted') this.#replacement = undefined;
    this.#releaseReplacement();
    if (isTerminal(event)) this.#end(event);
    else if (event.type === 'replace') this.#replacement = event;
    else this.#pass(event);
  }

  #releaseReplacement(): void {
    const replacement = this.#replacement;
    this.#replacement = undefined;
    if (replacement) this.#pass(replacement);
  }

  #pass(event: AnswerEvent): void {
    if (!this.#hasBegun && event.type !== 'start') {
      const mayWait = describesAnswer(event);
      if (mayWait && this.#bytesRead <= MAX_HELD_BYTES) {
        this.#held.push(event);
        return;
      }
      if (mayWait || event.type !== 'extra' || ANSWER_EXTRAS.test(event.name)) this.#begin();
    }
    this.#backlog = this.#listener.emit(event);
  }

  #begin(): void {
    this.#hasBegun = true;
    clearTimeout(this.#firstPieceTimer);
    this.#listener.onFirstPiece();
    for (const event of this.#held.splice(0)) void this.#listener.emit(event);
  }

  #end(last: Outcome['last']): void {
    if (last.type === 'finish' && !this.#hasBegun) this.#begin();
    clearTimeout(this.#firstPieceTimer);
    if (last.type === 'error') this.#disconnect();
    else if (!this.#isClosed) this.#linger = setTimeout(() => this.#disconnect(), LINGER_MS).unref();
    this.#decompressor?.destroy();
    this.#resolve({ last, hasBegun: this.#hasBegun, shouldRetry: this.#shouldRetry });
  }

  /** Silence counts only within an answer or an error's body. Before that, the model may be thinking. */
  #expect(): void {
    if (this.#hasBegun || this.#isRefused) this.#response.expect();
  }

  #read(chunk: Uint8Array, source: { pause(): void; resume(): void }): void {
    this.#bytesRead += chunk.length;
    this.#response.body(chunk);
    this.#releaseReplacement();
    const backlog = this.#backlog;
    if (backlog === undefined || this.#response.hasEnded) {
      this.#expect();
      return;
    }
    this.#backlog = undefined;
    source.pause();
    void backlog.then(() => {
      this.#expect();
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

function describesAnswer(event: AnswerEvent): boolean {
  if (event.type !== 'extra') return event.type === 'source';
  const { name, value } = event;
  return HELD_EXTRAS.test(name) || (name === 'item' && asObject(value).type === 'reasoning');
}
