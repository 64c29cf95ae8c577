export const DEFAULT_MAX_EVENT_SIZE: number = 16 * 1024 * 1024;

/** A line or an event grew past `maxEventSize`. */
export class EventTooLargeError extends RangeError {
  override readonly name = 'EventTooLargeError';
  readonly code = 'too_large';

  constructor(limit: number) {
    super(`An event is larger than the limit of ${limit} bytes (maxEventSize)`);
  }
}

/** Checks a size or a duration that a caller gave. `Infinity` switches a limit off. */
export function positive(name: string, value: number): number {
  if (typeof value === 'number' && value > 0) return value;
  throw new RangeError(`${name} must be a positive number, not ${String(value)}`);
}
