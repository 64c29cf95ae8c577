import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import type { UsageRow } from '../core/relay-types.ts';
import type { Backend } from './backend.ts';
import { Mutex } from './mutex.ts';
import { UNCOUNTED } from './schema.ts';
import { firstWithin, STEP_SIZE } from './sizes.ts';
import { tally } from './tally.ts';

const RUNS_PER_STEP = 100;

export type UsageKey = Pick<UsageRow, 'day' | 'user_id' | 'model'>;

export interface UsageFilter {
  userId?: string;
  model?: string;
  /** The first and the last day, as `YYYY-MM-DD`. */
  from?: string;
  to?: string;
}

/**
 * Totals by day, user and model, which outlive their runs. A commit does not write them: every instance would wait for
 * the same rows. Runs are added afterwards, and always before the totals are read or the runs are deleted.
 */
export class UsageLedger {
  readonly #backend: Backend;
  readonly #counting = new Mutex();

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** By day, then user, then model. Every run that ended before the call is in it. */
  async list({ userId, model, from, to }: UsageFilter, limit: number, after?: UsageKey): Promise<UsageRow[]> {
    await this.#counting.hold(async () => {
      while (await this.countSome()) await setImmediate();
    });
    let query = this.#backend.db.selectFrom('tw_usage').selectAll();
    if (userId !== undefined) query = query.where('user_id', '=', userId);
    if (model !== undefined) query = query.where('model', '=', model);
    // Given both this and a later cursor, SQLite would walk the index from here for every page.
    if (from !== undefined && !(after && after.day >= from)) query = query.where('day', '>=', from);
    if (to !== undefined) query = query.where('day', '<=', to);
    if (after) {
      query = query.where(sql<boolean>`(day, user_id, model) > (${after.day}, ${after.user_id}, ${after.model})`);
    }
    const rows = await query.orderBy('day').orderBy('user_id').orderBy('model').limit(limit).execute();
    // SQLite's driver gives rows no prototype.
    return rows.map((row) => ({ ...row }));
  }

  /** Adds some of the runs that have ended to the totals, and tells whether more may be waiting. */
  async countSome(): Promise<boolean> {
    const due = await this.#backend.db
      .selectFrom('tw_runs')
      .select(['id', 'size'])
      .where(UNCOUNTED)
      .orderBy('ended_at')
      .limit(RUNS_PER_STEP)
      .execute();
    const ids = firstWithin(due, STEP_SIZE).map(({ id }) => id);
    // An admission also updates runs that have ended. Without its lock, PostgreSQL could find the two in a deadlock.
    if (ids.length > 0) await this.#backend.exclusively(['runs', 'logs'], (db) => tally(db, ids));
    return ids.length < due.length || due.length === RUNS_PER_STEP;
  }
}
