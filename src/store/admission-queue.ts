import { setImmediate } from 'node:timers/promises';
import { type Admission, type Application, admit, type NewRun, type RunLimits } from './admission.ts';
import type { Backend } from './backend.ts';

interface Applicant extends Application {
  resolve(admission: Admission): void;
  reject(error: unknown): void;
}

/** Each adds two terms to a query, and SQLite takes 1,000. */
const MAX_GROUP = 200;
const MAX_GROUP_SIZE = 4 * 1024 * 1024;

/** Admits all the runs that are waiting in one transaction, so that a burst does not queue up for the lock. */
export class AdmissionQueue {
  readonly #backend: Backend;
  readonly #waiting = new Set<Applicant>();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  admit(run: NewRun, limits: RunLimits): Promise<Admission> {
    return new Promise((resolve, reject) => {
      const input = JSON.stringify(run.input);
      if (this.#waiting.add({ run, input, limits, resolve, reject }).size === 1) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    while (this.#waiting.size > 0) {
      // Lets the requests that arrived together join one group.
      await setImmediate();
      const group = this.#nextGroup();
      try {
        const admissions = await this.#backend.exclusively(['runs'], (db) => admit(db, this.#backend.now, group));
        for (const [index, { resolve }] of group.entries()) resolve(admissions[index] as Admission);
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
      for (const applicant of group) this.#waiting.delete(applicant);
    }
  }

  /** One that shares a session or a key with another waits for the next group, whose queries will show the first. */
  #nextGroup(): Applicant[] {
    const group: Applicant[] = [];
    const claimed = new Set<string>();
    let size = 0;
    for (const applicant of this.#waiting) {
      if (group.length === MAX_GROUP || size > MAX_GROUP_SIZE) break;
      const { userId, sessionId, idempotency } = applicant.run;
      const claims = [`${userId}\0${sessionId}`, ...(idempotency ? [`${userId}\0\0${idempotency.key}`] : [])];
      if (!claims.some((claim) => claimed.has(claim))) {
        group.push(applicant);
        size += applicant.input.length;
      }
      for (const claim of claims) claimed.add(claim);
    }
    return group;
  }
}
