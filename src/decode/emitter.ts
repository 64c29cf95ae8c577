import { type Answer, AnswerBuilder } from '../core/answer.ts';
import { AnswerSize } from '../core/answer-size.ts';
import type { AnswerEvent, Ending, FinishReason, StreamEvent, TextKind } from '../core/events.ts';
import { asNumber, isPresent, isTooDeep, type JsonObject, MAX_NESTING } from '../core/json.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { normaliseFinishReason } from './finish-reason.ts';
import { isKeepAlive } from './keep-alive.ts';
import { ThinkSplitter, type ThinkTags } from './think-tags.ts';
import { type CallKey, ToolCalls } from './tool-calls.ts';

const lengthOf = (text: string): number => text.length;

export interface EmitterOptions {
  thinkTags: ThinkTags;
  maxAnswerSize: number;
  onEvent: (event: StreamEvent) => void;
  /** For a listener that keeps the answer itself. `answer` then holds only the ending. */
  forgets?: boolean;
  /** Adds what only the caller knows to a failure, such as the line or the request id. */
  annotate: (failure: Failure) => Failure;
}

/** What a dialect writes to. It keeps the answer so far, and lets exactly one ending through. */
export class Emitter {
  readonly tools: ToolCalls = new ToolCalls((event) => this.emit(event));
  hasEnded = false;
  sessionId: string | null = null;
  /** An error in the payload being read. The rest of the payload still counts, but it cannot end in a `finish`. */
  doom: Failure | undefined = undefined;
  /** Counts the pieces of text and arguments that have gone out. */
  pieces = 0;

  readonly #options: EmitterOptions;
  readonly #answer = new AnswerBuilder();
  readonly #onEvent: EmitterOptions['onEvent'];
  readonly #forgets: boolean;
  /** Dropped once it is done. */
  #think: ThinkSplitter | undefined;
  readonly #size = new AnswerSize(lengthOf);
  #room: number;
  #rawFinishReason: string | null = null;
  #finishReason: FinishReason | null = null;
  #inputTokens: number | undefined = undefined;
  #outputTokens: number | undefined = undefined;
  #halfCharacter = '';
  #halfCharacterKind: TextKind = 'text';

  constructor(options: EmitterOptions) {
    this.#options = options;
    this.#room = options.maxAnswerSize;
    this.#onEvent = options.onEvent;
    this.#forgets = options.forgets === true;
    this.#think = options.thinkTags
      ? new ThinkSplitter(options.thinkTags, (kind, text) => this.piece(kind, text))
      : undefined;
  }

  /** A piece of the model's text, which may hold think tags. */
  text(text: string): void {
    const think = this.#think;
    if (think === undefined) this.piece('text', text);
    else think.add(text);
    if (think?.isDone) this.#think = undefined;
  }

  /** Holds back half a surrogate pair, so that every piece can be printed by itself. */
  piece(kind: TextKind, piece: string): void {
    if (piece === '') return;
    let text = piece;
    if (this.#halfCharacter !== '') {
      if (kind !== this.#halfCharacterKind) this.#releaseHalfCharacter();
      text = this.#halfCharacter + piece;
      this.#halfCharacter = '';
    }
    if ((text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800) {
      this.#halfCharacter = text.slice(-1);
      this.#halfCharacterKind = kind;
      text = text.slice(0, -1);
    }
    if (text !== '') this.emit({ type: kind, text });
  }

  /** Adds a piece to the call that is bound to `key`, if there is one. */
  toolPiece(key: CallKey, piece: string): boolean {
    const call = this.tools.find(key);
    if (call !== undefined) this.tools.append(call, piece);
    return call !== undefined;
  }

  /** Passes on a value of the payload, or all of it, unless it is empty. */
  extra(name: string, value: unknown): void {
    if (isPresent(value)) this.emit({ type: 'extra', name, value });
  }

  /** Passes on a whole payload that the dialect does not know, unless it is a keep-alive or an error. */
  unknown(name: string, payload: JsonObject): void {
    if (this.doom === undefined && !isKeepAlive(name, payload)) this.extra(name || 'message', payload);
  }

  /** A string as it is, and any other value as JSON: some providers send arguments as an object. */
  stringify(value: unknown): string {
    if (typeof value === 'string') return value;
    if (value === undefined || value === null) return '';
    if (!isTooDeep(value)) return JSON.stringify(value);
    this.fail({ code: 'too_large', message: `A payload nests deeper than the limit of ${MAX_NESTING} levels` });
    return '';
  }

  /** Keeps the last figure given for each count. */
  usage(inputTokens: unknown, outputTokens: unknown): void {
    this.#inputTokens = asNumber(inputTokens) ?? this.#inputTokens;
    this.#outputTokens = asNumber(outputTokens) ?? this.#outputTokens;
  }

  finishReason(raw: string | null, normalised: FinishReason | null = normaliseFinishReason(raw ?? '')): void {
    if (raw === '') return;
    this.#rawFinishReason = raw;
    this.#finishReason = normalised;
  }

  /** A finish reason, which dooms the answer if it means failure. Not failing yet lets a payload that follows say why. */
  stopFor(reason: string): void {
    this.finishReason(reason);
    if (this.#finishReason !== 'error') return;
    const message = `The provider stopped the answer with the reason "${reason}"`;
    this.doom ??= { code: 'provider', message, providerCode: reason, retryable: true };
  }

  emit(event: AnswerEvent): void {
    const size = this.#size.of(event);
    if (size > 0) this.pieces++;
    this.reserve(size);
    if (!this.hasEnded) this.#deliver(event);
  }

  /** Counts characters that are kept against the limit on the answer. */
  reserve(size: number): void {
    this.#room -= size;
    if (this.#room >= 0) return;
    const message = `The answer is longer than the limit of ${this.#options.maxAnswerSize} characters (maxAnswerSize)`;
    this.fail({ code: 'too_large', message });
  }

  finish(): void {
    if (this.doom !== undefined) {
      this.fail(this.doom);
      return;
    }
    this.#think?.flush();
    this.#releaseHalfCharacter();
    this.tools.completeAll();
    if (this.hasEnded) return;
    this.hasEnded = true;
    const { finishReason, rawFinishReason, usage, sessionId } = this.#answer.end(this.#ending());
    this.#deliver({ type: 'finish', finishReason, rawFinishReason, usage, sessionId });
  }

  fail(failure: Failure): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const annotated = this.#options.annotate(failure);
    if (failure.code === 'quota_exhausted') this.#deliver({ type: 'replace', text: annotated.message });
    this.#deliver({ type: 'error', error: new StreamError(annotated, this.answer()) });
  }

  answer(): Answer {
    this.#answer.end(this.#ending());
    return this.#answer.build();
  }

  #deliver(event: StreamEvent): void {
    const onEvent = this.#onEvent;
    if (!this.#forgets) this.#answer.add(event);
    onEvent(event);
  }

  #releaseHalfCharacter(): void {
    const text = this.#halfCharacter;
    this.#halfCharacter = '';
    if (text !== '') this.emit({ type: this.#halfCharacterKind, text });
  }

  #ending(): Ending {
    const hasUsage = this.#inputTokens !== undefined || this.#outputTokens !== undefined;
    return {
      // Gemini, Ollama and others say "stop" after a call too.
      finishReason: this.#finishReason === 'stop' && this.tools.count > 0 ? 'tool_calls' : this.#finishReason,
      rawFinishReason: this.#rawFinishReason,
      usage: hasUsage ? { inputTokens: this.#inputTokens ?? 0, outputTokens: this.#outputTokens ?? 0 } : null,
      sessionId: this.sessionId,
    };
  }
}
