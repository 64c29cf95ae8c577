import { asObject, type JsonObject } from '../core/json.ts';
import type { Emitter } from './emitter.ts';

/** Reads usage in OpenAI's two forms and Anthropic's, which other providers copy and mix. */
export function readUsage(out: Emitter, usage: JsonObject): void {
  const input = asObject(usage.prompt_tokens_details ?? usage.input_tokens_details);
  const output = asObject(usage.completion_tokens_details ?? usage.output_tokens_details);
  out.usage(
    usage.prompt_tokens ?? usage.input_tokens,
    usage.completion_tokens ?? usage.output_tokens,
    input.cached_tokens ?? usage.cache_read_input_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens,
    output.reasoning_tokens ?? output.thinking_tokens ?? usage.reasoning_tokens,
  );
}
