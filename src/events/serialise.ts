import type { StreamEvent } from './events.ts';

/** An event as one line of JSON: what a relay stores and the `tokenwire` dialect reads. */
export function serialiseEvent(event: StreamEvent): string {
  if (event.type !== 'error') return JSON.stringify(event);
  // A reader rebuilds the partial text from the events before, but it learns these only here.
  const { finishReason, rawFinishReason, usage } = event.error.partial;
  return JSON.stringify({ ...event, finishReason, rawFinishReason, usage });
}
