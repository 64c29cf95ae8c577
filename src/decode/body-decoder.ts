import type { Answer } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import type { Failure } from '../core/stream-error.ts';
import { DEFAULT_MAX_EVENT_SIZE, EventTooLargeError, positive } from '../sse/limit.ts';
import { type BodyReader, FramedBody, UnframedBody } from './body.ts';
import { type CustomDialect, fromCustomDialect, isCustomDialect } from './custom-dialect.ts';
import type { Dialect } from './dialect.ts';
import { Emitter, type EmitterOptions } from './emitter.ts';
import { ShapeCaches } from './fast-path/cache.ts';
import { FastPath, MAX_SKIM_LENGTH } from './fast-path/fast-path.ts';
import { Interpreter, type InterpreterOptions } from './interpreter.ts';
import type { DialectName } from './registry.ts';
import type { ThinkTags } from './think-tags.ts';

export interface DecodeOptions {
  /** Default `auto`, which chooses from the first payloads and never chooses `sse-text` or `text`. */
  dialect?: DialectName | CustomDialect | Dialect;
  /** The server sends all the text so far in each piece. */
  cumulative?: boolean;
  /** Default `true`. */
  thinkTags?: ThinkTags;
  /** Decode each `data` from base64 first. */
  base64?: boolean;
  /** The largest line or event, in bytes. Default 16 MiB. */
  maxEventSize?: number;
  /** The most text, reasoning and arguments in one answer, in characters. Default 128 Mi. */
  maxAnswerSize?: number;
}

export interface DecoderOptions extends DecodeOptions {
  onEvent?: (event: StreamEvent) => void;
}

export interface Decoder {
  /** Bad input never throws: it becomes an `error` event. Input after the last event is ignored. */
  feed(chunk: Uint8Array | string): void;
  /** Tells the decoder that the body ended cleanly. */
  end(): void;
  /** The answer so far. */
  answer(): Answer;
  /** The name of the dialect in use, once it is known. */
  readonly dialect: Exclude<DialectName, 'auto'> | (string & {}) | undefined;
}

export interface Internals extends InterpreterOptions {
  forgets?: EmitterOptions['forgets'];
  annotate?: (failure: Failure) => Failure;
  /** Null turns the fast path off, for comparing it with the ordinary one. */
  caches?: ShapeCaches | null;
}

const processCaches = new ShapeCaches();
const DEFAULT_MAX_ANSWER_SIZE = 128 * 1024 * 1024;

/** The `Decoder`, with what a transport needs beside it. It imports no dialect, so that a bundle can leave them out. */
export class BodyDecoder implements Decoder {
  readonly #out: Emitter;
  readonly #body: BodyReader;
  readonly #interpreter: Interpreter | undefined;
  readonly #textDialect: 'text' | 'sse-text' | undefined;

  constructor(
    options: DecoderOptions,
    { annotate = (failure) => failure, caches = processCaches, forgets, ...interpreting }: Internals = {},
  ) {
    const { dialect = 'auto', thinkTags = true, base64 = false, onEvent = () => {} } = options;
    const { cumulative } = options;
    if (cumulative !== undefined && typeof cumulative !== 'boolean')
      throw new TypeError('cumulative must be true or false');
    if (typeof thinkTags !== 'boolean' && thinkTags !== 'open') {
      throw new TypeError('thinkTags must be true, false or "open"');
    }
    if (base64 && dialect === 'text') throw new TypeError('base64 decodes "data:" lines: use the dialect "sse-text"');
    const maxEventSize = positive('maxEventSize', options.maxEventSize ?? DEFAULT_MAX_EVENT_SIZE);

    const out = new Emitter({
      thinkTags,
      cumulative,
      onEvent,
      forgets,
      maxAnswerSize: positive('maxAnswerSize', options.maxAnswerSize ?? DEFAULT_MAX_ANSWER_SIZE),
      annotate: (failure) => annotate({ line: this.#body.line, ...failure }),
    });
    this.#out = out;
    // The fast path does not decode base64 or check a frame's size, and snapshots soon outgrow it.
    const fastPath =
      caches && !base64 && !cumulative && maxEventSize >= MAX_SKIM_LENGTH ? new FastPath(out, caches) : undefined;
    if (dialect === 'text' || dialect === 'sse-text') this.#textDialect = dialect;
    else
      this.#interpreter = new Interpreter(
        out,
        resolveDialect(dialect, interpreting.dialects ?? []),
        fastPath,
        interpreting,
      );
    this.#body =
      dialect === 'text'
        ? new UnframedBody(out)
        : new FramedBody(out, { maxEventSize, base64, interpreter: this.#interpreter, fastPath });
  }

  get dialect(): Decoder['dialect'] {
    return this.#textDialect ?? this.#interpreter?.dialect?.name;
  }

  /** The last line read, from 1. */
  get line(): number | undefined {
    return this.#body.line;
  }

  /** The SSE id of the payload being read. */
  get lastEventId(): string {
    return this.#body.lastEventId;
  }

  /** Whether the stream's error is one that its body reported. */
  get hasReportedError(): boolean {
    return this.#out.doom !== undefined;
  }

  feed(chunk: Uint8Array | string): void {
    if (this.#out.hasEnded) return;
    try {
      this.#body.feed(chunk);
    } catch (error) {
      this.#failIfTooLarge(error);
    }
  }

  end(): void {
    if (this.#out.hasEnded) return;
    try {
      this.#body.end();
    } catch (error) {
      this.#failIfTooLarge(error);
    }
  }

  /** Reads a named event whose JSON is whole, without waiting for the blank line that a saved log may lack. */
  settle(): void {
    this.#body.settle?.();
  }

  /** Ends the stream for a reason outside its body. */
  fail(failure: Failure): void {
    this.#out.fail(failure);
  }

  answer(): Answer {
    return this.#out.answer();
  }

  #failIfTooLarge(error: unknown): void {
    if (!(error instanceof EventTooLargeError)) throw error;
    this.#out.fail({ code: 'too_large', message: error.message });
  }
}

function resolveDialect(dialect: NonNullable<DecodeOptions['dialect']>, builtIn: readonly Dialect[]): Dialect | 'auto' {
  if (dialect === 'auto' && builtIn.length > 0) return dialect;
  if (isCustomDialect(dialect)) return fromCustomDialect(dialect);
  if (typeof dialect !== 'string') {
    if ('recognises' in Object(dialect)) return dialect as Dialect;
    throw new TypeError('A custom dialect needs a name and a read function, and its endsAt is "marker" or "close"');
  }
  const named = builtIn.find(({ name }) => name === dialect);
  if (named !== undefined) return named;
  if (builtIn.length === 0) throw new TypeError('tokenwire/slim takes a dialect that you import from it, not a name');
  const names = ['auto', ...builtIn.map(({ name }) => name), 'sse-text', 'text'];
  throw new TypeError(`Unknown dialect "${dialect}": use one of ${names.join(', ')}`);
}
