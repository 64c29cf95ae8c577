import { z } from 'zod';
import { isObject, type JsonObject } from '../core/json.ts';
import { isInstruction } from '../core/messages.ts';
import { count } from '../core/validation.ts';
import { omit } from './kinds/kind.ts';
import type { ProducerInput } from './producer.ts';

/** What no client can change about a model's requests. */
export const policySettings = z.strictObject({
  /** The only system prompt. With an empty one, the model gets none. */
  system: z.string().optional(),
  /** The most tokens that one answer may have. */
  maxTokens: count.optional(),
  /** The most answers that one request may ask for with `n`. */
  maxChoices: count.optional(),
});

export type Policy = z.output<typeof policySettings>;

/** Among them are the names that OpenAI, llama.cpp, Ollama, TGI and Gemini have for it. */
const TOKEN_LIMITS: readonly string[] = `max_tokens max_completion_tokens max_output_tokens max_tokens_to_sample
  n_predict num_predict max_new_tokens maxOutputTokens`.split(/\s+/);
export const CHOICE_COUNTS: readonly string[] =
  'n best_of n_cmpl num_return_sequences candidate_count candidateCount'.split(' ');
export const SYSTEM_PROMPTS: readonly string[] =
  'system instructions system_prompt system_instruction systemInstruction'.split(' ');

/** Whether `withTokenCap` deals with the field. */
export function isTokenLimit(name: string): boolean {
  return TOKEN_LIMITS.includes(name);
}

/**
 * Gives the request one limit within the cap, under the name that each of the model's upstreams is configured with.
 * The client's own name for it is not kept, because an upstream that does not know that name would have no limit.
 */
export function withTokenCap(params: JsonObject, cap: number, configured: readonly JsonObject[]): JsonObject {
  const limit = Math.min(lowestLimitIn(params) ?? lowestLimitIn(configured[0] ?? {}) ?? cap, cap);
  const names = configured.flatMap((defaults) => {
    const own = TOKEN_LIMITS.filter((name) => typeof defaults[name] === 'number');
    return own.length > 0 ? own : ['max_tokens'];
  });
  const capped = { ...omit(params, TOKEN_LIMITS), ...Object.fromEntries(names.map((name) => [name, limit])) };
  // Some providers count thinking apart from the limit, and Anthropic wants its budget to be below it.
  const budget = (fields: JsonObject, name: string): JsonObject =>
    fields[name] === undefined || fields[name] === null || isWithin(fields[name], limit - 1, 0)
      ? fields
      : { ...fields, [name]: limit - 1 };
  const { thinking, reasoning } = params;
  return {
    ...budget(capped, 'thinking_budget'),
    ...(isObject(thinking) && { thinking: budget(thinking, 'budget_tokens') }),
    ...(isObject(reasoning) && { reasoning: budget(reasoning, 'max_tokens') }),
  };
}

/** Upstreams take `-1` for no limit, and some read a number out of a string, so only a plain count passes. */
export function isWithin(value: unknown, most: number, least = 1): value is number {
  return Number.isInteger(value) && (value as number) >= least && (value as number) <= most;
}

function lowestLimitIn(params: JsonObject): number | undefined {
  const limits = TOKEN_LIMITS.map((name) => params[name]).filter((value) => isWithin(value, Infinity));
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

/** Takes every instruction out of a whole prompt, wherever it stands, and puts this one first. */
export function withSystem<Input extends ProducerInput>(input: Input, system: string): Input {
  const { messages, historyLength = 0 } = input;
  const others = (from: number, to?: number) => messages.slice(from, to).filter((message) => !isInstruction(message));
  const history = [...(system ? [{ role: 'system', content: system }] : []), ...others(0, historyLength)];
  return { ...input, messages: [...history, ...others(historyLength)], historyLength: history.length };
}
