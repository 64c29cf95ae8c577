import type { StreamEvent } from '../core/events.ts';
import { asArray, asObject, type JsonObject } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { TextBuffer } from '../core/text-buffer.ts';
import { thinkingBlocksIn } from './kinds/anthropic.ts';
import { reasoningDetailOf } from './kinds/openai-responses.ts';

// A reasoning model wants its own reasoning back, signed and unchanged, along with the results of the tools it called.

const FIELDS = ['reasoning', 'reasoning_content', 'reasoning_details', 'thinking_blocks', 'extra_content'];

/** Gathers the signed reasoning from an answer's events. */
export class Thoughts {
  /** Anthropic's, which a message holds as `thinking_blocks`, as in LiteLLM. */
  readonly blocks: JsonObject[] = [];
  /** OpenRouter's and the Responses API's, which a message holds as `reasoning_details`. */
  readonly #details: JsonObject[] = [];
  /** Gemini's, by the id of their call. */
  readonly #byCall = new Map<unknown, JsonObject>();
  /** Gemini's signature comes just before its call, which may have no id yet. */
  #forNextCall: JsonObject | undefined = undefined;
  #unsigned = new TextBuffer();

  add(event: StreamEvent): void {
    if (event.type === 'reasoning') this.#unsigned.add(event.text);
    else if (event.type === 'extra') this.#addExtra(event.name, event.value);
    else if (event.type === 'tool-delta' && this.#forNextCall) {
      this.#byCall.set(event.id, this.#forNextCall);
      this.#forNextCall = undefined;
    }
  }

  addTo(message: Message): Message {
    return {
      ...message,
      ...(this.blocks.length > 0 && { thinking_blocks: this.blocks }),
      ...(this.#details.length > 0 && { reasoning_details: this.#details }),
      tool_calls: message.tool_calls?.map((call) => ({ extra_content: this.#byCall.get(call.id), ...call })),
    };
  }

  #addExtra(name: string, value: unknown): void {
    if (name === 'reasoning_details') {
      for (const detail of asArray(value).map(asObject)) {
        this.#details.push(detail.signature ? { ...detail, text: this.#takeUnsigned() } : detail);
      }
    } else if (name === 'item') {
      const detail = reasoningDetailOf(asObject(value));
      if (detail) this.#details.push(detail);
    } else if (name === 'extra_content') {
      const { id, ...content } = asObject(value);
      if (id === '') this.#forNextCall = content;
      else this.#byCall.set(id, content);
    } else {
      for (const block of thinkingBlocksIn(name, value, () => this.#takeUnsigned())) this.blocks.push(block);
    }
  }

  #takeUnsigned(): string {
    const text = this.#unsigned.toString();
    this.#unsigned = new TextBuffer();
    return text;
  }
}

/** For an upstream that refuses these fields. Undefined if there are none. */
export function withoutThoughts(messages: Message[]): Message[] | undefined {
  let hasAny = false;
  const strip = <T extends object>(fields: T): T => {
    const kept = Object.entries(fields).filter(([name, value]) => value === undefined || !FIELDS.includes(name));
    hasAny ||= kept.length < Object.keys(fields).length;
    return Object.fromEntries(kept) as T;
  };
  const plain = messages.map((message) => ({ ...strip(message), tool_calls: message.tool_calls?.map(strip) }));
  return hasAny ? plain : undefined;
}
