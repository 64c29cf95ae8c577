import { asArray, asObject, asString, asWord, isPresent, type JsonObject } from '../../core/json.ts';
import type { Emitter } from '../emitter.ts';
import { ChatToolCalls } from './openai-chat-tools.ts';

const EXTRAS = ['annotations', 'audio', 'images', 'executed_tools', 'extra_content'];

/** Reads what a Chat Completions `delta` or `message` holds, in the order in which a model writes it. */
export class ChatDeltas {
  readonly #out: Emitter;
  readonly #tools: ChatToolCalls;
  /** Google flags each piece of content that is a thought. */
  isInThought = false;

  constructor(out: Emitter) {
    this.#out = out;
    this.#tools = new ChatToolCalls(out);
  }

  read(delta: JsonObject, isWhole: boolean): void {
    const out = this.#out;
    let content: unknown, details: unknown, blocks: unknown, refusal: unknown, calls: unknown, legacyCall: unknown;
    let reasoning = '';
    let hasExtras = false;
    for (const field in delta) {
      const value = delta[field];
      if (field === 'content') content = value;
      else if (value === null || field === 'role') continue;
      else if (field === 'reasoning_content') reasoning = asWord(value) || reasoning;
      else if (field === 'reasoning' || field === 'reasoning_text' || field === 'thinking') reasoning ||= asWord(value);
      else if (field === 'reasoning_details') details = value;
      else if (field === 'thinking_blocks') blocks = value;
      else if (field === 'refusal') refusal = value;
      else if (field === 'tool_calls') calls = value;
      else if (field === 'function_call') legacyCall = value;
      else hasExtras ||= EXTRAS.includes(field);
    }

    out.piece('reasoning', reasoning);
    if (details) this.#reasoningDetails(asArray(details), reasoning === '');
    // LiteLLM's form of Claude's signed thinking, which a caller must send back.
    if (blocks && asArray(blocks).some(isSigned)) out.extra('thinking_blocks', blocks);

    if (content && (hasExtras || this.isInThought)) {
      const isThought = asObject(asObject(delta.extra_content).google).thought === true;
      // A whole message with the flag holds the answer too, which only its tags tell apart.
      if (isThought !== this.isInThought && !isWhole) out.flagReasoning(isThought);
      this.isInThought = isThought;
    }
    // Cloudflare sends a token of digits as a number.
    if (typeof content !== 'object') out.text(asWord(content));
    else if (content !== null) this.#parts(Array.isArray(content) ? content : [content]);

    if (refusal) out.piece('refusal', asString(refusal));
    if (isPresent(calls))
      for (const call of Array.isArray(calls) ? calls : [calls]) this.#tools.read(asObject(call), isWhole);
    else if (isPresent(legacyCall)) this.#tools.read({ index: 0, function: legacyCall }, isWhole);
    if (hasExtras) this.#extras(delta);
  }

  #extras(delta: JsonObject): void {
    const out = this.#out;
    for (const name of EXTRAS) out.extra(name, delta[name]);
    out.cite(delta.annotations);
    // Groq lists the pages that its own searches found.
    for (const tool of asArray(delta.executed_tools)) out.cite(asObject(asObject(tool).search_results).results);
  }

  #reasoningDetails(details: readonly unknown[], isOnlySource: boolean): void {
    for (const item of details) {
      const detail = asObject(item);
      if (isOnlySource) this.#out.piece('reasoning', asString(detail.text) || asString(detail.summary));
      // A caller must send these back to continue after a tool call.
      if (isSigned(detail)) this.#out.extra('reasoning_details', [detail]);
    }
  }

  #parts(parts: readonly unknown[]): void {
    for (const item of parts) {
      const part = asObject(item);
      if (typeof item === 'string') this.#out.text(item);
      else if (part.type === 'thinking') this.#out.piece('reasoning', textOf(part.thinking));
      else if (part.type === 'reasoning') this.#out.piece('reasoning', textOf(part.summary) || asString(part.text));
      else if (typeof part.text === 'string') this.#out.text(part.text);
      else this.#out.extra('content', item);
    }
  }
}

function isSigned(block: unknown): boolean {
  return Boolean(asObject(block).signature || asObject(block).data);
}

function textOf(parts: unknown): string {
  if (typeof parts === 'string') return parts;
  return asArray(parts).reduce<string>((text, part) => text + asString(asObject(part).text), '');
}
