import { setTimeout as delay, setImmediate } from 'node:timers/promises';

/** Fewer than PostgreSQL's pool has connections, so that new runs and the lease always find one. */
export const MAX_READS = 6;
export const MAX_READS_PER_USER = 2;
/** Taking in a larger read blocks the event loop for a noticeable time. */
const LARGE_READ = 1_000_000;
/** After a large read, its user's next waits as if it had come at this rate. */
const CHARS_PER_MS = 20_000;

interface Line {
  active: number;
  /** How many of its large reads it is still resting from. */
  resting: number;
  /** A set, because taking the first of a long array copies the rest. */
  waiting: Set<() => void>;
}

/** Lets only a few reads of text, which may each be megabytes, be in memory at once. Users who wait are served in rotation. */
export class ReadQueue {
  /** The user who was served longest ago comes first. */
  readonly #lines = new Map<string, Line>();
  #active = 0;

  /** The work must not wait for a client, or for another read in this queue. `sizeOf` gives the characters that it read. */
  async run<T>(userId: string, work: () => Promise<T>, sizeOf?: (result: T) => number): Promise<T> {
    const line = this.#lines.get(userId) ?? { active: 0, resting: 0, waiting: new Set() };
    this.#lines.set(userId, line);
    await new Promise<void>((start) => {
      line.waiting.add(start);
      this.#startNext();
    });
    try {
      const result = await work();
      const size = sizeOf?.(result) ?? 0;
      if (size > LARGE_READ) void this.#rest(userId, line, size / CHARS_PER_MS);
      return result;
    } finally {
      // The place is kept until the caller has used the result, and other connections have been served.
      void setImmediate().then(() => {
        this.#active--;
        line.active--;
        this.#moveOn(userId, line);
      });
    }
  }

  async #rest(userId: string, line: Line, ms: number): Promise<void> {
    line.resting++;
    await delay(ms);
    line.resting--;
    this.#moveOn(userId, line);
  }

  #moveOn(userId: string, line: Line): void {
    if (line.active + line.resting + line.waiting.size === 0) this.#lines.delete(userId);
    this.#startNext();
  }

  #startNext(): void {
    if (this.#active === MAX_READS) return;
    for (const [userId, line] of this.#lines) {
      const [start] = line.waiting;
      if (start === undefined || line.resting > 0 || line.active === MAX_READS_PER_USER) continue;
      line.waiting.delete(start);
      line.active++;
      this.#active++;
      this.#lines.delete(userId);
      this.#lines.set(userId, line);
      start();
      return;
    }
  }
}
