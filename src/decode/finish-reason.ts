import type { FinishReason } from '../core/events.ts';

const WORDS: Record<Exclude<FinishReason, 'other'>, string[]> = {
  stop: ['stop', 'end_turn', 'stop_sequence', 'completed', 'complete', 'done', 'eos', 'eos_token', 'normal'],
  length: [
    'length',
    'max_tokens',
    'max_output_tokens',
    'model_length',
    'model_context_window_exceeded',
    'continuation',
  ],
  tool_calls: ['tool_calls', 'tool_call', 'tool_use', 'function_call'],
  content_filter: [
    'content_filter',
    'sensitive',
    'refusal',
    'safety',
    'recitation',
    'blocklist',
    'prohibited_content',
    'spii',
    'image_safety',
    'image_prohibited_content',
    'image_recitation',
  ],
  error: [
    'error',
    'failed',
    'abort',
    'network_error',
    'insufficient_system_resource',
    'malformed_function_call',
    'unexpected_tool_call',
    'too_many_tool_calls',
    'schema_enforcement_failed',
  ],
};

const REASONS = new Map<string, FinishReason>(
  Object.entries(WORDS).flatMap(([reason, words]) => words.map((word) => [word, reason as FinishReason] as const)),
);

export function normaliseFinishReason(word: string): FinishReason {
  return REASONS.get(word.toLowerCase()) ?? 'other';
}
