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
import { normaliseFinishReason } from '../finish-reason.ts';
import { BARE } from '../framing.ts';
import { describeError } from '../provider-error.ts';
import { readUsage } from '../usage.ts';
import { OtherChoices } from './openai-chat-choices.ts';
import { ChatDeltas } from './openai-chat-deltas.ts';

/** OpenAI Chat Completions, its legacy Completions, and the many servers that imitate them. */
export const openaiChat: Dialect<'openai-chat'> = {
  name: 'openai-chat',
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
        thinking: true,
        thinking_blocks: { thinking: true },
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

class ChatReader implements DialectReader {
  readonly #out: Emitter;
  readonly #deltas: ChatDeltas;
  #isFinished = false;
  #hasDeltas = false;
  #hasFirstChoice = false;
  #otherChoices: OtherChoices | undefined = undefined;
  #lastSources = '';

  constructor(out: Emitter) {
    this.#out = out;
    this.#deltas = new ChatDeltas(out);
  }

  read(payload: JsonObject, eventType: string): void {
    let choices: unknown, usage: unknown, moderation: unknown;
    let hasSources = false;
    for (const field in payload) {
      const value = payload[field];
      if (field === 'choices') choices = value;
      else if (field === 'usage') usage = value ?? usage;
      else if (field === 'moderation') moderation = value;
      else if (field === 'x_groq') usage ??= asObject(value).usage;
      else if (field === 'citations' || field === 'search_results' || field === 'web_search')
        hasSources ||= Boolean(value);
    }
    if (usage) readUsage(this.#out, asObject(usage));
    if (Array.isArray(choices)) {
      const isWholeReply = eventType === BARE && payload.object !== 'chat.completion.chunk';
      for (const choice of choices) this.#choice(asObject(choice), isWholeReply, choices.length === 1);
    } else if (!usage && !moderation) {
      this.#out.unknown(eventType, payload);
    }
    if (usage && this.#isAtEnd(choices)) this.#usageDetails(asObject(usage));
    if (hasSources) this.#sources(payload);
    if (moderation) this.#out.extra('moderation', moderation);
  }

  isComplete(): boolean {
    return this.#isFinished && (this.#otherChoices?.areFinished ?? true);
  }

  needsEveryPayload(): boolean {
    return this.#deltas.isInThought || this.#otherChoices?.mayBeCounter === true;
  }

  marker(): void {
    const others = this.#otherChoices;
    others?.end();
    if (others && !(this.#hasFirstChoice && others.fitsEnding(this.#isFinished))) {
      const message = 'Some choices never finished: the answer may be spread over several choice indexes';
      this.#out.fail(this.#out.doom ?? { code: 'malformed', message });
    }
    this.#out.finish();
  }

  #isAtEnd(choices: unknown): boolean {
    return asArray(choices).every((choice) => asObject(choice).finish_reason);
  }

  /** Cached and reasoning tokens, cost and the like. */
  #usageDetails(usage: JsonObject): void {
    if (Object.keys(usage).some((name) => !COUNTS.includes(name))) this.#out.extra('usage', usage);
  }

  #choice(choice: JsonObject, isWholeReply: boolean, isAlone: boolean): void {
    const index = choice.index ? Math.floor(Number(asWord(choice.index))) : 0;
    if (index > 0) {
      const mayBeCounter = isAlone && !this.#isFinished;
      this.#otherChoices ??= new OtherChoices(this.#out, mayBeCounter, (own) => this.#firstChoice(own, false));
    }
    if (!this.#otherChoices?.take(index, choice, isAlone)) this.#firstChoice(choice, isWholeReply);
  }

  #firstChoice(choice: JsonObject, isWholeReply: boolean): void {
    this.#hasFirstChoice = true;
    const out = this.#out;
    let delta: unknown, logprobs: unknown, error: unknown;
    let finishReason = '';
    for (const field in choice) {
      const value = choice[field];
      if (!value) continue;
      if (field === 'delta') delta = value;
      // DashScope sends the string "null" for a choice that has not finished.
      else if (field === 'finish_reason' && value !== 'null') finishReason = asString(value);
      else if (field === 'logprobs') logprobs = value;
      else if (field === 'error') error = value;
    }

    if (isObject(delta) && isPresent(delta)) {
      const { pieces } = out;
      this.#deltas.read(delta, false);
      this.#hasDeltas ||= out.pieces > pieces || Boolean(delta.content);
    } else if (isObject(choice.message)) {
      this.#deltas.read(this.#hasDeltas ? this.#notStreamed(choice.message) : choice.message, isWholeReply);
      this.#isFinished ||= isWholeReply;
    } else {
      out.text(asString(choice.text));
    }
    out.extra('logprobs', logprobs);
    if (finishReason !== '') this.#finish(choice, finishReason);
    if (isPresent(error)) out.fail(out.doom ?? describeError(choice));
  }

  /** A message after deltas repeats them, but some servers put the text or the calls only there. */
  #notStreamed({ content, tool_calls }: JsonObject): JsonObject {
    const out = this.#out;
    return { content: out.textLength === 0 ? content : null, tool_calls: out.tools.count === 0 ? tool_calls : null };
  }

  #finish(choice: JsonObject, finishReason: string): void {
    const out = this.#out;
    this.#isFinished = true;
    // OpenRouter may say "stop" for a failure that the model's own word shows.
    const native = asString(choice.native_finish_reason);
    if (choice.error) out.finishReason(finishReason);
    else if (native !== '' && /^(?:stop|error)$/.test(finishReason) && normaliseFinishReason(native) === 'error')
      out.stopFor(native);
    else out.stopFor(finishReason);
    // Moonshot puts the usage here.
    if (asNumber(asObject(choice.usage).prompt_tokens) !== undefined) readUsage(out, asObject(choice.usage));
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
    // The results come first, because only they have titles.
    for (const list of [results, citations, found]) this.#out.cite(list);
  }
}
