import { setImmediate } from 'node:timers/promises';

/** Work on fewer bytes than this is too short to hold anyone up. */
const HEAVY_BYTES = 64 * 1024;
const UNNOTICED_MS = 10;
const MAX_REST_MS = 10_000;

/** Spaces out the work that blocks the event loop, such as parsing a large body, so that streams flow in between. */
export class HeavyWork {
  readonly #isAlone: (owner: string) => boolean;
  /** For each owner, the end of the rest after the last work that it has queued. */
  readonly #queues = new Map<string, Promise<void>>();

  /** The work of an owner that is alone, as the local user is, is taken one at a time but need not rest. */
  constructor(isAlone: (owner: string) => boolean) {
    this.#isAlone = isAlone;
  }

  /** Only the part of `work` before its first `await` is timed. */
  async run<T>(owner: string, bytes: number, work: () => T): Promise<Awaited<T>> {
    if (bytes < HEAVY_BYTES) return await work();
    const earlier = this.#queues.get(owner);
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#queues.set(owner, promise);
    await earlier;
    await setImmediate();

    const release = (): void => {
      if (this.#queues.get(owner) === promise) this.#queues.delete(owner);
      resolve();
    };
    const startedAt = performance.now();
    let result: T;
    try {
      result = work();
    } finally {
      const ms = performance.now() - startedAt;
      if (!this.#isAlone(owner) && ms > UNNOTICED_MS) setTimeout(release, restAfter(ms)).unref();
      else release();
    }
    return await result;
  }
}

/** With a rest of a quarter of the square, one user's work delays under 1% of others' tokens by 100 ms or more. */
function restAfter(ms: number): number {
  return Math.min(ms ** 2 / 4, MAX_REST_MS);
}
