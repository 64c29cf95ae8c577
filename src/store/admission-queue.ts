import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Admission, admit, type NewRun, type RunLimits, withoutPrecedent } from './admission.ts';
import type { Backend } from './backend.ts';
import type { Db } from './schema.ts';

interface Applicant {
  run: NewRun;
  limits: RunLimits;
  resolve(admission: Admission): void;
  reject(error: unknown): void;
}

/** Each adds two terms to a query, and SQLite takes 1,000. */
const MAX_REFUSED_TOGETHER = 200;

/**
 * Admits runs in order, a transaction for each. One that finds a limit reached also refuses the others that wait
 * under that limit, so that a flood does not queue up for the lock.
 */
export class AdmissionQueue {
  readonly #backend: Backend;
  readonly #waiting = new Set<Applicant>();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  admit(run: NewRun, limits: RunLimits): Promise<Admission> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.add({ run, limits, resolve, reject }).size === 1) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    for (const first of this.#waiting) {
      try {
        const [admission, refused] = await this.#backend.exclusively(['runs'], (db) => this.#decide(db, first));
        for (const applicant of refused) this.#waiting.delete(applicant);
        for (const { resolve } of [first, ...refused]) resolve(admission);
        // SQLite never yields, so without this nobody would ever be waiting.
        if (isOverLimit(admission)) await nextTurn();
      } catch (error) {
        first.reject(error);
      }
      this.#waiting.delete(first);
    }
  }

  async #decide(db: Db, { run, limits }: Applicant): Promise<[Admission, alsoRefused: Applicant[]]> {
    // One that comes after the count may have seen a run end since.
    const arrived = this.#waiting.size;
    const admission = await admit(db, this.#backend.now, run, limits);
    if (!isOverLimit(admission)) return [admission, []];
    const alike = [...this.#waiting]
      .slice(1, arrived)
      .filter((other) => admission.outcome === 'too_many_runs' || other.run.userId === run.userId)
      .slice(0, MAX_REFUSED_TOGETHER);
    return [admission, await withoutPrecedent(db, alike)];
  }
}

function isOverLimit({ outcome }: Admission): boolean {
  return outcome === 'too_many_runs' || outcome === 'too_many_user_runs';
}
