export interface Backoff {
  firstMs: number;
  maxMs: number;
}

/**
 * The wait after a failed attempt, counted from 0. It doubles each time, and is cut by up to half at random so that
 * clients which failed together do not come back together. It is never less than `atLeastMs`, such as a `Retry-After`.
 */
export function backoffMs(attempt: number, { firstMs, maxMs }: Backoff, atLeastMs = 0): number {
  return Math.max(Math.min(firstMs * 2 ** attempt, maxMs) * (0.5 + Math.random() / 2), atLeastMs);
}
