import type { FinishEvent, StreamEvent, ToolCall } from '../../core/events.ts';
import { asArray, asObject, type JsonObject } from '../../core/json.ts';
import { Thoughts } from '../../providers/thoughts.ts';

export interface ChoiceChunk {
  index: number;
  delta: JsonObject;
  logprobs?: unknown;
  finish_reason: string | null;
}

interface Call extends ToolCall {
  /** How much of the arguments has gone out, once the id and the name have. */
  sent: number | undefined;
  extra_content: JsonObject | undefined;
}

/** The events have one kind of call, so the request tells which form its client expects. */
export interface CallStyle {
  isLegacy: boolean;
  customNames: unknown[];
}

export function callStyleOf({ tools, functions }: JsonObject): CallStyle {
  return {
    isLegacy: !tools && !!functions,
    customNames: asArray(tools).map((tool) => asObject(asObject(tool).custom).name),
  };
}

const FINISH_REASONS = ['function_call', 'stop', 'length', 'tool_calls', 'content_filter'];
const DELTA_EXTRAS = ['annotations', 'audio', 'images', 'executed_tools', 'reasoning_details'];

/** Writes one choice's events as OpenAI's deltas. */
export class ChoiceWriter {
  readonly #index: number;
  readonly #chunks: ChoiceChunk[];
  readonly #calls: Call[] = [];
  readonly #style: CallStyle;
  readonly #thoughts = new Thoughts();
  #completedCalls = 0;
  #hasSteps = false;
  /** Made only of an agent's sources. A provider's go out as extras, in its own form. */
  readonly #annotations: JsonObject[] = [];
  #extraContent: JsonObject | undefined = undefined;

  /** It adds to `chunks`, which its caller empties. */
  constructor(index: number, chunks: ChoiceChunk[], style: CallStyle) {
    this.#style = style;
    this.#index = index;
    this.#chunks = chunks;
    this.#push({ role: 'assistant', content: '' });
  }

  add(event: StreamEvent): void {
    this.#thoughts.add(event);
    switch (event.type) {
      case 'text':
        this.#push({ content: event.text });
        break;
      case 'reasoning':
        // Providers use either name, and their clients read only that one.
        this.#push({ reasoning_content: event.text, reasoning: event.text });
        break;
      case 'refusal':
        this.#push({ refusal: event.text });
        break;
      case 'tool-delta':
        this.#addPiece(event.index, event);
        break;
      case 'tool-call':
        this.#completeCall(this.#completedCalls++, event);
        break;
      case 'step':
        this.#hasSteps = true;
        break;
      case 'source':
        if (this.#hasSteps && event.url) {
          const cited = { url: event.url, title: event.title ?? '', start_index: 0, end_index: 0 };
          this.#annotations.push({ type: 'url_citation', url_citation: cited });
        }
        break;
      case 'extra':
        this.#extra(event.name, event.value);
        break;
      case 'finish':
        // Once and whole, since some clients append what a delta holds and others overwrite it.
        if (this.#thoughts.blocks.length > 0) this.#push({ thinking_blocks: this.#thoughts.blocks });
        if (this.#annotations.length > 0) this.#push({ annotations: this.#annotations });
        this.#push({}, this.#finishReason(event));
        break;
    }
  }

  #push(delta: JsonObject, finish_reason: string | null = null): ChoiceChunk {
    const chunk = { index: this.#index, delta, logprobs: null, finish_reason };
    this.#chunks.push(chunk);
    return chunk;
  }

  #extra(name: string, value: unknown): void {
    if (name === 'logprobs') {
      // They belong with their piece.
      const last = this.#chunks.at(-1);
      const isPiece = last?.index === this.#index && last.logprobs === null && last.delta.role === undefined;
      (isPiece ? last : this.#push({})).logprobs = value;
    } else if (name === 'extra_content') {
      // One with an id comes just before its call, and Gemini wants it back with that call.
      const { id, ...content } = asObject(value);
      if (id === undefined) this.#push({ extra_content: content });
      else this.#extraContent = content;
    } else if (name === 'signature') {
      this.#push({ reasoning_details: [{ type: 'reasoning.text', signature: value }] });
    } else if (DELTA_EXTRAS.includes(name) && !(name === 'annotations' && this.#hasSteps)) {
      this.#push({ [name]: value });
    }
  }

  #call(index: number, { id, name }: ToolCall): Call {
    const call = this.#calls[index] ?? { id, name, arguments: '', sent: undefined, extra_content: undefined };
    this.#calls[index] = Object.assign(call, { id, name, extra_content: call.extra_content ?? this.#extraContent });
    this.#extraContent = undefined;
    return call;
  }

  #addPiece(index: number, piece: ToolCall): void {
    const call = this.#call(index, piece);
    if (call.sent === undefined) {
      // Nothing sent can be taken back, and until real arguments come, the name may grow and `{}` may be replaced.
      call.arguments += piece.arguments;
      if (call.arguments !== '' && call.arguments !== '{}') this.#send(index, call.arguments);
    } else {
      this.#send(index, piece.arguments);
    }
  }

  #completeCall(index: number, whole: ToolCall): void {
    const { sent } = this.#call(index, whole);
    if (sent === undefined || sent < whole.arguments.length) this.#send(index, whole.arguments.slice(sent));
  }

  #send(index: number, piece: string): void {
    const call = this.#calls[index] as Call;
    if (call.sent === undefined) {
      // The SDKs want the calls to open in order.
      let first = index;
      while (this.#calls[first - 1] && this.#calls[first - 1]?.sent === undefined) first--;
      for (let at = first; at <= index; at++) this.#open(at);
    }
    call.sent = (call.sent ?? 0) + piece.length;
    if (piece !== '') this.#pushCall(index, piece, false);
  }

  #open(index: number): void {
    (this.#calls[index] as Call).sent = 0;
    this.#pushCall(index, '', true);
  }

  #pushCall(index: number, piece: string, isFirst: boolean): void {
    const { id, name, extra_content } = this.#calls[index] as Call;
    const type = this.#style.customNames.includes(name) ? 'custom' : 'function';
    const body = { ...(isFirst && { name }), [type === 'custom' ? 'input' : 'arguments']: piece };
    if (this.#style.isLegacy) this.#push({ function_call: body });
    else this.#push({ tool_calls: [{ index, ...(isFirst && { id, type, extra_content }), [type]: body }] });
  }

  /** The SDKs' helpers throw on a choice that has none. */
  #finishReason({ rawFinishReason, finishReason }: FinishEvent): string {
    const known = [rawFinishReason, finishReason].find((reason) => reason !== null && FINISH_REASONS.includes(reason));
    return known ?? rawFinishReason ?? (this.#calls.length > 0 ? 'tool_calls' : 'stop');
  }
}
