import { setTimeout as delay } from 'node:timers/promises';

/** Polls, quickly at first, and tells whether the condition came true in time. */
export async function until(timeoutMs: number, isTrue: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  for (let delayMs = 5; !(await isTrue()); delayMs = Math.min(delayMs * 1.5, 100)) {
    if (performance.now() >= deadline) return false;
    await delay(delayMs);
  }
  return true;
}

/** Waits for the work, but no longer than this. */
export async function atMost(timeoutMs: number, work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, delay(timeoutMs, undefined, { signal: done.signal })]).finally(() => done.abort());
}
