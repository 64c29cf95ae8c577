import { type Answer, AnswerBuilder } from '../core/answer.ts';
import { AnswerSize } from '../core/answer-size.ts';
import type { AnswerEvent, Ending, FinishReason, StreamEvent, TextKind, Usage } from '../core/events.ts';
import { asArray, asNumber, isPresent, isTooDeep, type JsonObject, MAX_NESTING } from '../core/json.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { Snapshots } from './cumulative.ts';
import { ExactNumbers } from './exact-numbers.ts';
import { isLastingFailure, normaliseFinishReason } from './finish-reason.ts';
import { isKeepAlive } from './keep-alive.ts';
import { ReasoningOnce, type ReasoningSource } from './reasoning-once.ts';
import { sourceOf } from './sources.ts';
import { ThinkSplitter, type ThinkTags } from './think-tags.ts';
import { type CallKey, ToolCalls } from './tool-calls.ts';

const lengthOf = (text: string): number => text.length;

export interface EmitterOptions {
  thinkTags: ThinkTags;
  cumulative?: boolean;
  maxAnswerSize: number;
  onEvent: (event: StreamEvent) => void;
  /** For a listener that keeps the answer itself. `answer` then holds only the ending. */
  forgets?: boolean;
  /** Adds what only the caller knows to a failure, such as the line or the request id. */
  annotate: (failure: Failure) => Failure;
}

/** What a dialect writes to. It keeps the answer so far, and lets exactly one ending through. */
export class Emitter {
  readonly tools: ToolCalls = new ToolCalls(this);
  hasEnded = false;
  sessionId: string | null = null;
  /** An error in the payload being read. The rest of the payload still counts, but it cannot end in a `finish`. */
  doom: Failure | undefined = undefined;
  /** Counts the pieces of text and arguments that have gone out. */
  pieces = 0;
  /** The length of all the text that the dialect has written, reasoning between markers included. */
  textLength = 0;
  /** The caller's word on whether each piece holds all the text so far. */
  readonly cumulative: boolean | undefined;

  readonly #options: EmitterOptions;
  readonly #answer = new AnswerBuilder();
  readonly #onEvent: EmitterOptions['onEvent'];
  readonly #forgets: boolean;
  /** Undefined once plain text has begun. */
  #think: ThinkSplitter | undefined;
  readonly #snapshots: Snapshots | undefined;
  #reasoning: ReasoningOnce | undefined = undefined;
  #source = '';
  #payload: object = {};
  #exactNumbers: ExactNumbers | undefined = undefined;
  readonly #size = new AnswerSize(lengthOf);
  #room: number;
  #rawFinishReason: string | null = null;
  #finishReason: FinishReason | null = null;
  #inputTokens: number | undefined = undefined;
  #outputTokens: number | undefined = undefined;
  #cachedTokens: number | undefined = undefined;
  #reasoningTokens: number | undefined = undefined;
  #sourceIds: Set<string> | undefined = undefined;
  #halfCharacter = '';
  #halfCharacterKind: TextKind = 'text';

  constructor(options: EmitterOptions) {
    this.#options = options;
    this.#room = options.maxAnswerSize;
    this.#onEvent = options.onEvent;
    this.#forgets = options.forgets === true;
    this.cumulative = options.cumulative;
    this.#snapshots = options.cumulative ? new Snapshots() : undefined;
    this.#think = this.#openSplitter();
  }

  /** Names the payload that the dialect is about to read, so that `stringify` can keep its long numbers. */
  beginPayload(source: string, payload: object): void {
    this.#source = source;
    this.#payload = payload;
    this.#exactNumbers = undefined;
  }

  /** A piece of the model's text, which may hold reasoning between markers. */
  text(text: string): void {
    if (text === '') return;
    this.textLength += text.length;
    this.#splitText(this.#snapshots === undefined ? text : this.#addedBy(this.#snapshots, 'text', text));
  }

  /** Says whether the text that follows is reasoning, for a provider that flags it. */
  flagReasoning(isReasoning: boolean): void {
    this.#think ??= this.#openSplitter();
    this.#think?.expectReasoning(isReasoning);
  }

  /** Takes back all the text so far. Reasoning that the new text holds between markers has gone out already. */
  replaceText(whole: string): void {
    let text = '';
    let isReplaying = true;
    const { thinkTags } = this.#options;
    const take = (kind: TextKind, piece: string): void => {
      if (!isReplaying) this.#route(kind, piece, 'markers');
      else if (kind === 'text') text += piece;
    };
    const think = thinkTags ? new ThinkSplitter(thinkTags, take) : undefined;
    if (think === undefined) text = whole;
    else think.add(whole);
    isReplaying = false;
    this.#think = think?.isDone ? undefined : think;
    this.#halfCharacter = '';
    if (text !== '' || whole === '') this.emit({ type: 'replace', text });
  }

  /** A piece that is what the provider says it is. */
  piece(kind: TextKind, piece: string, source: ReasoningSource = 'field'): void {
    if (piece === '') return;
    this.#route(kind, this.#snapshots === undefined ? piece : this.#addedBy(this.#snapshots, kind, piece), source);
  }

  /** Holds back half a surrogate pair, so that every piece can be printed by itself. */
  #write(kind: TextKind, piece: string): void {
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

  /** Passes on each of a provider's citations as a source, unless it has been cited already. */
  cite(citations: unknown): void {
    for (const citation of asArray(citations)) {
      const source = sourceOf(citation);
      if (source === undefined || this.hasEnded || this.#sourceIds?.has(source.id)) continue;
      this.#sourceIds ??= new Set();
      this.#sourceIds.add(source.id);
      this.emit(source);
    }
  }

  /** Passes on a whole payload that the dialect does not know, unless it is a keep-alive or an error. */
  unknown(name: string, payload: JsonObject): void {
    if (this.doom === undefined && !isKeepAlive(name, payload)) this.extra(name || 'message', payload);
  }

  /** A string as it is, and any other value as JSON: some providers send arguments as an object. */
  stringify(value: unknown): string {
    if (typeof value === 'string') return value;
    if (value === undefined || value === null) return '';
    if (!isTooDeep(value)) {
      this.#exactNumbers ??= new ExactNumbers(this.#source, this.#payload);
      return this.#exactNumbers.stringify(value);
    }
    this.fail({ code: 'too_large', message: `A payload nests deeper than the limit of ${MAX_NESTING} levels` });
    return '';
  }

  /** Keeps the last figure given for each count. */
  usage(inputTokens: unknown, outputTokens: unknown, cachedTokens?: unknown, reasoningTokens?: unknown): void {
    this.#inputTokens = asNumber(inputTokens) ?? this.#inputTokens;
    this.#outputTokens = asNumber(outputTokens) ?? this.#outputTokens;
    this.#cachedTokens = asNumber(cachedTokens) ?? this.#cachedTokens;
    this.#reasoningTokens = asNumber(reasoningTokens) ?? this.#reasoningTokens;
  }

  finishReason(raw: string | null, normalised: FinishReason | null = normaliseFinishReason(raw ?? '')): void {
    if (raw === '') return;
    this.#rawFinishReason = raw;
    this.#finishReason = normalised;
  }

  /** A finish reason. One that says the answer is not whole fails it only at its end, since a later payload may say why. */
  stopFor(reason: string, meaning: FinishReason = normaliseFinishReason(reason)): void {
    this.finishReason(reason, meaning);
    if (meaning !== 'error') return;
    const message = `The provider stopped the answer with the reason "${reason.slice(0, 128)}"`;
    this.doom ??= { code: 'provider', message, providerCode: reason, retryable: !isLastingFailure(reason) };
  }

  emit(event: AnswerEvent): void {
    const size = this.#size.of(event);
    if (size > 0 && event.type !== 'source') this.pieces++;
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
    if (this.#snapshots !== undefined) {
      this.#write('reasoning', this.#snapshots.rest('reasoning'));
      this.#splitText(this.#snapshots.rest('text'));
    }
    this.#think?.flush();
    this.#releaseReasoning();
    this.#releaseHalfCharacter();
    this.tools.completeAll(this.#finishReason === 'length');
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

  #openSplitter(): ThinkSplitter | undefined {
    const { thinkTags } = this.#options;
    return thinkTags ? new ThinkSplitter(thinkTags, (kind, text) => this.#route(kind, text, 'markers')) : undefined;
  }

  /** What a snapshot adds to the one before. */
  #addedBy(snapshots: Snapshots, kind: TextKind, snapshot: string): string {
    const change = snapshots.changeOf(kind, snapshot);
    if (change === undefined) {
      this.fail({ code: 'malformed', message: 'A piece does not start with the text so far: turn off cumulative' });
    } else if ('added' in change) {
      return change.added;
    } else {
      this.replaceText(change.rewritten);
    }
    return '';
  }

  #splitText(text: string): void {
    const think = this.#think;
    if (think === undefined) this.#route('text', text, 'field');
    else think.add(text);
    if (think?.isDone) this.#think = undefined;
  }

  #route(kind: TextKind, piece: string, source: ReasoningSource): void {
    if (piece === '') return;
    if (kind === 'reasoning') {
      this.#reasoning ??= new ReasoningOnce();
      this.#write(kind, this.#reasoning.take(source, piece));
    } else {
      this.#releaseReasoning();
      this.#write(kind, piece);
    }
  }

  #releaseReasoning(): void {
    if (this.#reasoning?.isHolding) this.#write('reasoning', this.#reasoning.release());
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

  #usage(): Usage | null {
    if (this.#inputTokens === undefined && this.#outputTokens === undefined) return null;
    const usage: Usage = { inputTokens: this.#inputTokens ?? 0, outputTokens: this.#outputTokens ?? 0 };
    if (this.#cachedTokens !== undefined) usage.cachedTokens = this.#cachedTokens;
    if (this.#reasoningTokens !== undefined) usage.reasoningTokens = this.#reasoningTokens;
    return usage;
  }

  #ending(): Ending {
    return {
      // Gemini, Ollama and others say "stop" after a call too.
      finishReason: this.#finishReason === 'stop' && this.tools.count > 0 ? 'tool_calls' : this.#finishReason,
      rawFinishReason: this.#rawFinishReason,
      usage: this.#usage(),
      sessionId: this.sessionId,
    };
  }
}
