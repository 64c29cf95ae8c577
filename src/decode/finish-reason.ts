import type { FinishReason } from '../core/events.ts';

/** The answer is not whole, and the same request would most likely stop in the same way. */
const LASTING_FAILURES = [
  'pause_turn',
  'compaction',
  'max_messages',
  'steered',
  'reasoning_deadline_exceeded',
  'budget_exceeded',
  'missing_thought_signature',
  'model_armor',
  'language',
  'escalation',
  'pup_limited_disabled',
  'no_image',
  'paused',
  'requires_continuation',
];

const WORDS: Record<Exclude<FinishReason, 'other'>, string[]> = {
  stop: [
    'stop',
    'end_turn',
    'stop_sequence',
    'stop_word',
    'completed',
    'complete',
    'done',
    'end',
    'finish',
    'finished',
    'success',
    'eos',
    'eos_token',
    'normal',
  ],
  length: [
    'length',
    'max_tokens',
    'max_tokens_exceeded',
    'max_length',
    'max_output_tokens',
    'max_completion_tokens',
    'token_limit',
    'model_length',
    'model_context_window_exceeded',
    'continuation',
  ],
  tool_calls: ['tool_calls', 'tool_call', 'tool_use', 'function_call', 'requires_action'],
  content_filter: [
    'content_filter',
    'content_filtered',
    'guardrail_intervened',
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
    ...LASTING_FAILURES,
    'insufficient_system_resource',
    'unexpected_tool_call',
    'too_many_tool_calls',
    'repetition',
    'image_other',
  ],
};

/** Providers keep adding words, but those for a failure are built from few stems. */
const FAILURE_STEM =
  /error|fail|abort|cancel|interrupt|time(?:d_?|_)?out|time_limit|malformed|incomplete|exceeded|overload/;

const REASONS = new Map<string, FinishReason>(
  Object.entries(WORDS).flatMap(([reason, words]) => words.map((word) => [word, reason as FinishReason] as const)),
);

export function normaliseFinishReason(word: string): FinishReason {
  const lowered = word.toLowerCase();
  return REASONS.get(lowered) ?? (FAILURE_STEM.test(lowered) ? 'error' : 'other');
}

export function isLastingFailure(word: string): boolean {
  return LASTING_FAILURES.includes(word.toLowerCase());
}
