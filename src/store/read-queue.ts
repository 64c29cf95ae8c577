import { setImmediate } from 'node:timers/promises';

/** Fewer than PostgreSQL's pool has connections, so that new runs and the lease always find one. */
export const MAX_READS = 6;
export const MAX_READS_PER_USER = 2;

interface Line {
  active: number;
  /** A set, because taking the first of a long array copies the rest. */
  waiting: Set<() => void>;
}

/** Lets only a few reads of text, which may each be megabytes, be in memory at once. Users who wait are served in rotation. */
export class ReadQueue {
  /** The user who was served longest ago comes first. */
  readonly #lines = new Map<string, Line>();
  #active = 0;

  /** The work must not wait for a client, or for another read in this queue. */
  async run<T>(userId: string, work: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(userId) ?? { active: 0, waiting: new Set() };
    this.#lines.set(userId, line);
    await new Promise<void>((start) => {
      line.waiting.add(start);
      this.#startNext();
    });
    try {
      return await work();
    } finally {
      // The place is kept until the caller has used the result, and other connections have been served.
      void setImmediate().then(() => {
        this.#active--;
        if (--line.active === 0 && line.waiting.size === 0) this.#lines.delete(userId);
        this.#startNext();
      });
    }
  }

  #startNext(): void {
    if (this.#active === MAX_READS) return;
    for (const [userId, line] of this.#lines) {
      const [start] = line.waiting;
      if (start === undefined || line.active === MAX_READS_PER_USER) continue;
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
