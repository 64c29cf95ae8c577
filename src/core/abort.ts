import type { Failure } from './stream-error.ts';

const subscribers = new WeakMap<AbortSignal, Set<() => void>>();

function notify(this: AbortSignal): void {
  for (const callback of subscribers.get(this) ?? []) callback();
}

/**
 * Calls back when a signal aborts, and returns how to unsubscribe. All streams on a signal share one listener,
 * because Node warns of a leak past ten.
 */
export function onAbort(signal: AbortSignal | null | undefined, callback: () => void): () => void {
  if (!signal) return () => {};
  const callbacks = subscribers.get(signal) ?? new Set();
  subscribers.set(signal, callbacks);
  if (callbacks.size === 0) signal.addEventListener('abort', notify);
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', notify);
  };
}

export function abortFailure(signal: AbortSignal | null | undefined): Failure {
  return { code: 'aborted', message: 'The stream was aborted', cause: signal?.reason };
}

/** Waits, but no longer than until the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal | null): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      unsubscribe();
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : Math.min(ms, 2 ** 31 - 1));
    const unsubscribe = onAbort(signal, wake);
  });
}
