import type { Dialect, DialectReader } from './engine/dialect.ts';
import type { Emitter } from './engine/emitter.ts';
import { BARE } from './engine/framing.ts';
import { asArray, asNumber, asObject, asString, asWord, isObject, isPresent, type JsonObject } from './engine/json.ts';
import { describeError } from './engine/provider-error.ts';
import { ChatToolCalls } from './openai-chat-tools.ts';

/** OpenAI Chat Completions, its legacy Completions, and the many servers that imitate them. */
export const openaiChat: Dialect = {
  holes: {
    id: true,
    created: true,
    model: true,
    system_fingerprint: true,
    obfuscation: true,
    p: true,
    nonce: true,
    sid: true,
    request_id: true,
    timings: true,
    time_info: true,
    usage: true,
    choices: {
      text: true,
      token_ids: true,
      delta: {
        content: { '': true, text: true, thinking: { text: true } },
        reasoning_content: true,
        reasoning: true,
        reasoning_text: true,
        reasoning_details: { text: true, summary: true, id: true },
        refusal: true,
        token_id: true,
        tool_calls: { function: { arguments: true }, custom: { input: true } },
        function_call: { arguments: true },
      },
    },
  },
  recognises: (payload) => Array.isArray(payload.choices) || payload.object === 'chat.completion.chunk',
  open: (out) => new ChatReader(out),
};

const COUNTS = ['prompt_tokens', 'completion_tokens', 'total_tokens'];
const MAX_TRACKED_CHOICES = 128;

class ChatReader implements DialectReader {
  readonly #out: Emitter;
  readonly #tools: ChatToolCalls;
  #isFinished = false;
  #hasDeltas = false;
  /** Whether each further choice has finished. */
  #otherChoices: Map<number, boolean> | undefined = undefined;
  #lastSources = '';

  constructor(out: Emitter) {
    this.#out = out;
    this.#tools = new ChatToolCalls(out);
  }

  read(payload: JsonObject, eventType: string): void {
    const { choices } = payload;
    const usage = payload.usage ?? (payload.x_groq && asObject(payload.x_groq).usage);
    if (usage) this.#usage(asObject(usage));
    if (Array.isArray(choices)) {
      const isWholeReply = eventType === BARE && payload.object !== 'chat.completion.chunk';
      for (const choice of choices) this.#choice(asObject(choice), isWholeReply);
    } else if (!usage) {
      this.#out.unknown(eventType, payload);
    }
    if (usage && this.#isAtEnd(choices)) this.#usageDetails(asObject(usage));
    if (payload.citations || payload.search_results || payload.web_search) this.#sources(payload);
  }

  isComplete(): boolean {
    return this.#isFinished && ![...(this.#otherChoices?.values() ?? [])].includes(false);
  }

  marker(): void {
    this.#out.finish();
  }

  #usage(usage: JsonObject): void {
    this.#out.usage(usage.prompt_tokens ?? usage.input_tokens, usage.completion_tokens ?? usage.output_tokens);
  }

  #isAtEnd(choices: unknown): boolean {
    return asArray(choices).every((choice) => asObject(choice).finish_reason);
  }

  /** Cached and reasoning tokens, cost and the like. */
  #usageDetails(usage: JsonObject): void {
    if (Object.keys(usage).some((name) => !COUNTS.includes(name))) this.#out.extra('usage', usage);
  }

  #choice(choice: JsonObject, isWholeReply: boolean): void {
    const out = this.#out;
    const { delta } = choice;
    // DashScope writes the word.
    const finishReason = choice.finish_reason === 'null' ? '' : asString(choice.finish_reason);
    const index = choice.index ? Math.floor(Number(asWord(choice.index))) : 0;
    if (index > 0) {
      this.#otherChoice(index, choice, finishReason !== '');
      return;
    }

    if (isObject(delta) && isPresent(delta)) {
      const { pieces } = out;
      this.#delta(delta);
      this.#hasDeltas ||= out.pieces > pieces || Boolean(delta.content);
    } else if (isObject(choice.message)) {
      // Beside or after deltas, a message only repeats them.
      if (!this.#hasDeltas) this.#delta(choice.message, isWholeReply);
      this.#isFinished ||= isWholeReply;
    } else {
      out.text(asString(choice.text));
    }
    if (choice.logprobs) out.extra('logprobs', choice.logprobs);
    if (finishReason !== '') this.#finish(choice, finishReason);
    if (choice.error && isPresent(choice.error)) out.fail(out.doom ?? describeError(choice));
  }

  #otherChoice(index: number, choice: JsonObject, isFinished: boolean): void {
    this.#otherChoices ??= new Map();
    if (index < MAX_TRACKED_CHOICES && (isFinished || !this.#otherChoices.has(index))) {
      this.#otherChoices.set(index, isFinished);
    }
    this.#out.extra('choice', choice);
  }

  #delta(delta: JsonObject, isWhole = false): void {
    const out = this.#out;
    const { content, reasoning_details: details } = delta;
    const reasoning = asWord(delta.reasoning_content) || asWord(delta.reasoning) || asString(delta.reasoning_text);
    out.piece('reasoning', reasoning);
    if (details) this.#reasoningDetails(asArray(details), reasoning === '');

    // Cloudflare sends a token of digits as a number.
    if (typeof content !== 'object') out.text(asWord(content));
    else if (content !== null) this.#parts(Array.isArray(content) ? content : [content]);

    if (delta.refusal) out.piece('refusal', asString(delta.refusal));
    if (isPresent(delta.tool_calls))
      for (const call of asArray(delta.tool_calls)) this.#tools.read(asObject(call), isWhole);
    else if (isPresent(delta.function_call)) this.#tools.read({ index: 0, function: delta.function_call }, isWhole);

    if (delta.annotations) out.extra('annotations', delta.annotations);
    if (delta.audio) out.extra('audio', delta.audio);
    if (delta.images) out.extra('images', delta.images);
    if (delta.executed_tools) out.extra('executed_tools', delta.executed_tools);
    if (delta.extra_content) out.extra('extra_content', delta.extra_content);
  }

  #reasoningDetails(details: readonly unknown[], isOnlySource: boolean): void {
    for (const item of details) {
      const detail = asObject(item);
      if (isOnlySource) this.#out.piece('reasoning', asString(detail.text) || asString(detail.summary));
      // A caller must send these back to continue after a tool call.
      if (detail.signature || detail.data) this.#out.extra('reasoning_details', [detail]);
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

  #finish(choice: JsonObject, finishReason: string): void {
    const out = this.#out;
    this.#isFinished = true;
    if (choice.error) out.finishReason(finishReason);
    else out.stopFor(finishReason);
    // Moonshot puts the usage here.
    if (asNumber(asObject(choice.usage).prompt_tokens) !== undefined) this.#usage(asObject(choice.usage));
    // Baidu and Doubao say here that the answer should not be shown.
    out.extra('flag', choice.flag);
    out.extra('moderation_hit_type', choice.moderation_hit_type);
  }

  /** Perplexity repeats its sources in every chunk. */
  #sources({ citations, search_results: results, web_search: found }: JsonObject): void {
    const sources = this.#out.stringify([citations, results, found]);
    if (sources === this.#lastSources) return;
    this.#lastSources = sources;
    this.#out.extra('citations', citations);
    this.#out.extra('search_results', results);
    this.#out.extra('web_search', found);
  }
}

function textOf(parts: unknown): string {
  if (typeof parts === 'string') return parts;
  return asArray(parts).reduce<string>((text, part) => text + asString(asObject(part).text), '');
}
