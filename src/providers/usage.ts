import type { Usage } from '../core/events.ts';
import type { JsonObject } from '../core/json.ts';
import { cachedInputOf } from './kinds/anthropic.ts';

/** An answer's usage as Chat Completions reports it. `reported` is the upstream's own, from the extra named `usage`. */
export function chatUsageOf(
  { inputTokens, outputTokens, cachedTokens = 0, reasoningTokens = 0 }: Usage,
  reported: JsonObject = {},
): JsonObject {
  const { read, written } = cachedInputOf(reported);
  const promptTokens = inputTokens + read + written;
  return {
    total_tokens: promptTokens + outputTokens,
    ...(cachedTokens + read + written > 0 && { prompt_tokens_details: { cached_tokens: cachedTokens || read } }),
    ...(reasoningTokens > 0 && { completion_tokens_details: { reasoning_tokens: reasoningTokens } }),
    ...reported,
    prompt_tokens: promptTokens,
    completion_tokens: outputTokens,
  };
}
