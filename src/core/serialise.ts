import type { StreamEvent } from './events.ts';
import { StreamError } from './stream-error.ts';

/** An event as one line of JSON: what a relay stores and the `tokenwire` dialect reads. */
export function serialiseEvent(event: StreamEvent): string {
  if (event.type !== 'error') return JSON.stringify(event);
  // A reader rebuilds the partial text from the events before, but it learns these only here.
  const { finishReason, rawFinishReason, usage } = event.error.partial;
  return JSON.stringify({ type: 'error', error: event.error, finishReason, rawFinishReason, usage });
}

/** The reverse, for lines that this program wrote. An error's `partial` holds only how the answer ended. */
export function deserialiseEvent(line: string): StreamEvent {
  const event = JSON.parse(line);
  if (event.type !== 'error') return event;
  const { type, error, ...ending } = event;
  const partial = { text: '', reasoning: '', refusal: '', toolCalls: [], parts: [], sessionId: null, ...ending };
  return { type, error: new StreamError(error, partial) };
}
