import {
  asArray,
  asNumber,
  asObject,
  asString,
  asWord,
  isObject,
  isPresent,
  type JsonObject,
} from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { BARE } from '../framing.ts';
import { describeError } from '../provider-error.ts';
import { ChatDeltas } from './openai-chat-deltas.ts';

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
  readonly #deltas: ChatDeltas;
  #isFinished = false;
  #hasDeltas = false;
  /** Whether each further choice has finished. */
  #otherChoices: Map<number, boolean> | undefined = undefined;
  #lastSources = '';

  constructor(out: Emitter) {
    this.#out = out;
    this.#deltas = new ChatDeltas(out);
  }

  read(payload: JsonObject, eventType: string): void {
    let choices: unknown, usage: unknown;
    let hasSources = false;
    for (const field in payload) {
      const value = payload[field];
      if (field === 'choices') choices = value;
      else if (field === 'usage') usage = value ?? usage;
      else if (field === 'x_groq') usage ??= asObject(value).usage;
      else if (field === 'citations' || field === 'search_results' || field === 'web_search')
        hasSources ||= Boolean(value);
    }
    if (usage) this.#usage(asObject(usage));
    if (Array.isArray(choices)) {
      const isWholeReply = eventType === BARE && payload.object !== 'chat.completion.chunk';
      for (const choice of choices) this.#choice(asObject(choice), isWholeReply);
    } else if (!usage) {
      this.#out.unknown(eventType, payload);
    }
    if (usage && this.#isAtEnd(choices)) this.#usageDetails(asObject(usage));
    if (hasSources) this.#sources(payload);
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
    let delta: unknown, logprobs: unknown, error: unknown;
    let finishReason = '';
    let index = 0;
    for (const field in choice) {
      const value = choice[field];
      if (!value) continue;
      if (field === 'delta') delta = value;
      else if (field === 'index') index = Math.floor(Number(asWord(value)));
      // DashScope writes the word.
      else if (field === 'finish_reason' && value !== 'null') finishReason = asString(value);
      else if (field === 'logprobs') logprobs = value;
      else if (field === 'error') error = value;
    }
    if (index > 0) {
      this.#otherChoice(index, choice, finishReason !== '');
      return;
    }

    if (isObject(delta) && isPresent(delta)) {
      const { pieces } = out;
      this.#deltas.read(delta, false);
      this.#hasDeltas ||= out.pieces > pieces || Boolean(delta.content);
    } else if (isObject(choice.message)) {
      // Beside or after deltas, a message only repeats them.
      if (!this.#hasDeltas) this.#deltas.read(choice.message, isWholeReply);
      this.#isFinished ||= isWholeReply;
    } else {
      out.text(asString(choice.text));
    }
    out.extra('logprobs', logprobs);
    if (finishReason !== '') this.#finish(choice, finishReason);
    if (isPresent(error)) out.fail(out.doom ?? describeError(choice));
  }

  #otherChoice(index: number, choice: JsonObject, isFinished: boolean): void {
    this.#otherChoices ??= new Map();
    if (index < MAX_TRACKED_CHOICES && (isFinished || !this.#otherChoices.has(index))) {
      this.#otherChoices.set(index, isFinished);
    }
    this.#out.extra('choice', choice);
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
