import type { FinishReason } from '../../core/events.ts';

/** The AI SDK's word for each of ours. */
export const UI_FINISH_REASONS: Record<FinishReason, string> = {
  stop: 'stop',
  length: 'length',
  tool_calls: 'tool-calls',
  content_filter: 'content-filter',
  error: 'error',
  other: 'other',
};

export function finishReasonOf(word: string | null): FinishReason | null {
  if (word === null) return null;
  return (Object.keys(UI_FINISH_REASONS) as FinishReason[]).find((ours) => UI_FINISH_REASONS[ours] === word) ?? 'other';
}
