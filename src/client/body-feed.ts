import type { Answer } from '../core/answer.ts';
import { isTerminal } from '../core/events.ts';
import { CLOSED, type EventFeed, type EventSink } from './answer-stream.ts';
import { ExchangeDecoder, type ReadOptions, type Transport } from './exchange-decoder.ts';
import { headOf } from './http-failure.ts';

type Chunk = Uint8Array | string;

export type ByteSource = Response | ReadableStream<Chunk> | AsyncIterable<Chunk> | Iterable<Chunk>;

interface ChunkReader {
  read(): Promise<{ done?: boolean; value?: Chunk }>;
  cancel(): Promise<unknown>;
}

const PLAIN_BODY = { status: 200, header: () => null };

/** Reads a body into an `ExchangeDecoder`, one read for each request, and closes it after the last event. */
export class BodyFeed implements EventFeed {
  readonly reader: ExchangeDecoder;
  readonly #sink: EventSink;
  #chunks: ChunkReader | undefined = undefined;
  #request: AbortController | undefined = undefined;
  #isBusy = true;

  constructor(sink: EventSink, options: ReadOptions, transport?: Transport) {
    this.#sink = sink;
    this.reader = new ExchangeDecoder(
      options,
      (event) => {
        if (isTerminal(event)) this.#disconnect();
        sink.push(event);
      },
      transport,
    );
  }

  read(source: ByteSource): this {
    this.#attach(source);
    this.reader.start();
    return this;
  }

  /** Sends nothing if the signal has already aborted. */
  request(send: (signal: AbortSignal) => Promise<ByteSource>): this {
    const request = new AbortController();
    this.#request = request;
    return this.await(async () => (this.reader.hasEnded ? [] : send(request.signal)));
  }

  await(source: () => Promise<ByteSource>): this {
    this.reader.start();
    this.reader.expect();
    source()
      .then((arrived) => this.#attach(arrived))
      .then(() => this.#sink.flush(), this.#onBroken);
    return this;
  }

  pull(): void {
    if (this.#isBusy || this.reader.hasEnded) return;
    this.#isBusy = true;
    this.reader.expect();
    this.#chunks?.read().then(this.#onRead, this.#onBroken);
  }

  close(): void {
    this.reader.decoder.fail(CLOSED);
  }

  answer(): Answer {
    return this.reader.decoder.answer();
  }

  readonly #onRead = ({ done, value }: { done?: boolean; value?: Chunk }): void => {
    if (done) {
      this.#chunks = this.#request = undefined;
      this.reader.end();
    } else if (typeof value === 'string' || ArrayBuffer.isView(value)) {
      this.reader.body(value);
    } else {
      this.reader.decoder.fail({ code: 'malformed', message: 'The source must give bytes or strings' });
    }
    this.#isBusy = false;
    this.#sink.flush();
  };

  readonly #onBroken = (cause: unknown): void => this.reader.broke(cause);

  #attach(source: ByteSource): void {
    const isResponse = typeof source === 'object' && source !== null && 'status' in source && 'body' in source;
    if (isResponse && source.bodyUsed) throw new TypeError('The body of this Response has already been read');
    this.#chunks = chunkReader(isResponse ? (source.body ?? []) : source);
    this.#isBusy = false;
    if (this.reader.hasEnded) this.#disconnect();
    else this.reader.head(isResponse ? headOf(source) : PLAIN_BODY);
  }

  #disconnect(): void {
    // A body that is already broken refuses to be cancelled, which changes nothing.
    this.#chunks?.cancel().catch(() => {});
    this.#request?.abort();
  }
}

function chunkReader(source: Exclude<ByteSource, Response> | Chunk): ChunkReader {
  if (typeof source === 'string' || source instanceof Uint8Array) return chunkReader([source]);
  if (typeof source !== 'object' || source === null) throw notASource();
  // Safari cannot iterate a ReadableStream.
  if ('getReader' in source) return source.getReader();
  if (!(Symbol.asyncIterator in source || Symbol.iterator in source)) throw notASource();
  const iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  return {
    read: async () => iterator.next(),
    async cancel(): Promise<void> {
      // `return` waits behind a pending read, which on a silent Node stream would keep the socket open.
      if ('destroy' in source && typeof source.destroy === 'function') source.destroy();
      await iterator.return?.();
    },
  };
}

function notASource(): TypeError {
  return new TypeError('Expected a Response, a ReadableStream or an async iterable of bytes');
}
