import type { AnswerEvent } from '../core/events.ts';
import { serialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import { encodeSse, SSE_HEADERS, type SseMessage } from '../sse/encode.ts';

/** A string is an event's `data`. */
type Messages = AsyncIterable<SseMessage | string> | Iterable<SseMessage | string> | AsyncIterable<AnswerEvent>;

export type SseOutcome = { status: 'completed' | 'cancelled' } | { status: 'failed'; error: unknown };

export interface SseResponseOptions {
  status?: number;
  /** These override the stream headers. */
  headers?: HeadersInit;
  /** Runs once after every ending, a disconnect included. */
  onDone?: (outcome: SseOutcome) => unknown;
}

const utf8 = new TextEncoder();

/**
 * A streaming `Response` for any server that takes one. It asks for a message only when the client can take it.
 * Given a function, it passes a signal that aborts on a disconnect. Given an answer's events, it sends them in the
 * `tokenwire` dialect, errors included.
 */
export function sseResponse(
  source: Messages | ((signal: AbortSignal) => Messages),
  { status = 200, headers: overrides, onDone }: SseResponseOptions = {},
): Response {
  const headers = new Headers(overrides);
  for (const [name, value] of Object.entries(SSE_HEADERS)) if (!headers.has(name)) headers.set(name, value);

  const disconnect = new AbortController();
  const messages = typeof source === 'function' ? source(disconnect.signal) : source;
  const iterator = Symbol.asyncIterator in messages ? messages[Symbol.asyncIterator]() : messages[Symbol.iterator]();
  let isAnswer = 'answer' in messages;
  let hasEnded = false;

  const end = (outcome: SseOutcome): void => {
    if (hasEnded) return;
    hasEnded = true;
    if (outcome.status !== 'completed') disconnect.abort();
    // Neither is awaited: a generator stuck in an `await` must not delay `onDone`.
    runDetached(() => outcome.status !== 'completed' && iterator.return?.());
    runDetached(() => onDone?.(outcome));
  };

  const frameOf = (message: SseMessage | AnswerEvent | string): string => {
    if (typeof message === 'string') return encodeSse({ data: message });
    if (!isAnswerEvent(message)) return encodeSse(message);
    isAnswer = true;
    return encodeSse({ data: serialiseEvent(message) });
  };

  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    try {
      const step = await iterator.next();
      if (hasEnded) return;
      if (step.done) {
        controller.close();
        end({ status: 'completed' });
      } else {
        controller.enqueue(utf8.encode(frameOf(step.value)));
      }
    } catch (error) {
      if (hasEnded) return;
      if (isAnswer && error instanceof StreamError) {
        controller.enqueue(utf8.encode(encodeSse({ data: serialiseEvent({ type: 'error', error }) })));
        controller.close();
      } else {
        // Breaking the connection keeps the client from taking this for the end.
        controller.error(error);
      }
      end({ status: 'failed', error });
    }
  };

  const body = new ReadableStream({ pull, cancel: () => end({ status: 'cancelled' }) }, { highWaterMark: 0 });
  return new Response(body, { status, headers });
}

function isAnswerEvent(message: SseMessage | AnswerEvent): message is AnswerEvent {
  if ('data' in message) return false;
  // A `step` is the one event that has no field of its own.
  return (
    message.type === 'step' || Object.keys(message).some((key) => key !== 'type' && key !== 'id' && key !== 'retry')
  );
}

/** No caller is left to take an error, and an unhandled rejection would end a Node server. */
function runDetached(task: () => unknown): void {
  Promise.resolve().then(task).catch(console.error);
}
