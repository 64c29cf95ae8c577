import { type Failure, StreamError } from 'tokenwire';

/** Whatever was thrown, as something to show. */
export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof StreamError) return thrown;
  return { code: 'network', message: thrown instanceof Error ? thrown.message : String(thrown) };
}
