import type { FinishEvent, ReplaceEvent, StreamEvent } from '../../core/events.ts';
import { asArray, asObject, isObject, type JsonObject } from '../../core/json.ts';
import type { StreamError } from '../../core/stream-error.ts';
import { createDecoder, type Decoder } from '../../decode/decoder.ts';
import { chatUsageOf } from '../../providers/usage.ts';
import { jsonFrame } from '../rendering.ts';
import { type CallStyle, type ChoiceChunk, ChoiceWriter } from './choice.ts';

type Tree = Record<string, unknown>;

const MAX_CHOICES = 128;
const TOP_LEVEL_EXTRAS = ['citations', 'search_results', 'web_search'];

/** One run as an OpenAI completion, in chunks or whole. */
export class Completion {
  /** Set at the run's last event. A further choice that failed fails the whole. */
  ending: 'finished' | StreamError | undefined = undefined;
  readonly #style: CallStyle;
  #choiceError: StreamError | undefined = undefined;
  readonly #head: { id: string; created: number; model: string };
  readonly #wantsUsageChunk: boolean;
  readonly #pending: ChoiceChunk[] = [];
  readonly #first: ChoiceWriter;
  /** The log holds further choices as their upstream sent them, so each gets a decoder of its own. */
  readonly #others = new Map<number, Decoder>();
  readonly #gathered: Tree[] = [];
  readonly #extras: Tree = {};
  #moderation: unknown = undefined;
  #usage: JsonObject | undefined = undefined;

  constructor(runId: string, model: string, wantsUsageChunk: boolean, style: CallStyle) {
    this.#style = style;
    this.#first = new ChoiceWriter(0, this.#pending, style);
    this.#head = { id: `chatcmpl-${runId}`, created: Math.floor(Date.now() / 1000), model };
    this.#wantsUsageChunk = wantsUsageChunk;
  }

  chunksOf(events: StreamEvent[]): object[] {
    const { id, created, model } = this.#head;
    const chunk = (choices: ChoiceChunk[]): Tree => ({ id, object: 'chat.completion.chunk', created, model, choices });
    const chunks = this.#read(events).map((choice) => chunk([choice]));
    if (this.ending !== 'finished') return chunks;
    const last = chunks.at(-1);
    if (this.#moderation !== undefined) chunks.push({ ...chunk([]), moderation: this.#moderation });
    // A client that did not ask for it may not expect a chunk with no choice.
    const usageChunk = this.#wantsUsageChunk && this.#usage ? chunk([]) : undefined;
    if (usageChunk) chunks.push(usageChunk);
    Object.assign((usageChunk ?? last) as Tree, this.#extras, { usage: this.#usage });
    return chunks;
  }

  gather(events: StreamEvent[]): void {
    const replaced = events.findLastIndex(({ type }) => type === 'replace');
    if (replaced !== -1) {
      this.gather(events.slice(0, replaced).filter(({ type }) => type !== 'replace'));
      Object.assign(this.#gathered[0]?.message as Tree, { content: (events[replaced] as ReplaceEvent).text });
    }
    for (const { index, delta, logprobs, finish_reason } of this.#read(events.slice(replaced + 1))) {
      this.#gathered[index] ??= { index, message: { refusal: null }, logprobs: null };
      merge(this.#gathered[index], { message: delta, logprobs, finish_reason });
    }
  }

  whole(): object {
    const choices = this.#gathered.filter(Boolean);
    for (const { message } of choices as { message: Tree }[]) {
      if (message.content === '' && (message.tool_calls || message.function_call || message.refusal))
        message.content = null;
      // A client must send a signature back with the reasoning that it signs.
      const signed = asArray(message.reasoning_details).find((detail) => asObject(detail).signature) as
        | Tree
        | undefined;
      if (signed) signed.text = message.reasoning;
    }
    return {
      ...this.#head,
      object: 'chat.completion',
      choices,
      usage: this.#usage,
      moderation: this.#moderation,
      ...this.#extras,
    };
  }

  #read(events: StreamEvent[]): ChoiceChunk[] {
    for (const event of events) {
      if (event.type === 'finish') this.#finish(event);
      else if (event.type === 'error') this.ending = event.error;
      else if (event.type !== 'extra') this.#first.add(event);
      else if (event.name === 'choice') this.#otherChoice(asObject(event.value));
      else if (event.name === 'moderation') this.#moderation = event.value;
      else if (event.name === 'usage') this.#usage = asObject(event.value);
      else if (TOP_LEVEL_EXTRAS.includes(event.name)) this.#extras[event.name] = event.value;
      else this.#first.add(event);
    }
    return this.#pending.splice(0);
  }

  #otherChoice(choice: JsonObject): void {
    const index = Math.floor(Number(choice.index));
    if (!(index > 0 && index < MAX_CHOICES)) return;
    let decoder = this.#others.get(index);
    if (decoder === undefined) {
      const writer = new ChoiceWriter(index, this.#pending, this.#style);
      const onEvent = (event: StreamEvent): void => {
        if (event.type === 'error') this.#choiceError ??= event.error;
        else writer.add(event);
      };
      decoder = createDecoder({ dialect: 'openai-chat', thinkTags: false, onEvent });
      this.#others.set(index, decoder);
    }
    const payload = { choices: [{ ...choice, index: 0 }] };
    // A whole message is read as a reply that was not streamed.
    decoder.feed(choice.delta === undefined && choice.message ? `${JSON.stringify(payload)}\n` : jsonFrame(payload));
  }

  #finish(event: FinishEvent): void {
    this.#first.add(event);
    for (const decoder of this.#others.values()) decoder.feed('data: [DONE]\n\n');
    this.ending = this.#choiceError ?? 'finished';
    if (event.usage !== null) this.#usage = chatUsageOf(event.usage, this.#usage);
  }
}

/** Adds a delta to a message as the SDKs do: strings and lists grow, and a call is found by its index. */
function merge(target: Tree, delta: JsonObject): void {
  for (const [key, value] of Object.entries(delta)) {
    const held = Object.hasOwn(target, key) ? target[key] : undefined;
    if (value === null || value === undefined || key === '__proto__') continue;
    if (key === 'tool_calls') target[key] = mergeCalls(Array.isArray(held) ? held : [], value as JsonObject[]);
    else if (typeof held === 'string' && typeof value === 'string' && key !== 'id') target[key] = held + value;
    else if (Array.isArray(held) && Array.isArray(value)) for (const item of value) held.push(item);
    else if (isObject(held) && isObject(value)) merge(held, value);
    else target[key] = value;
  }
}

function mergeCalls(calls: Tree[], deltas: JsonObject[]): Tree[] {
  for (const { index, ...delta } of deltas) {
    const at = Number(index);
    calls[at] ??= {};
    merge(calls[at], delta);
  }
  return calls;
}
