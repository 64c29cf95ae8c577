import { sql } from 'kysely';
import { findPrecedents } from './admission.ts';
import type { Backend } from './backend.ts';
import { compactAllOf } from './compaction.ts';
import type { ReadQueue } from './read-queue.ts';
import { parseStored, type RunRecord, type RunState, STATE_COLUMNS, toRunRecord, toRunState } from './records.ts';
import { type Tables, UNLISTED } from './schema.ts';

export interface SessionRecord {
  id: string;
  title: string;
  createdAt: number;
  updatedAt: number;
}

export type SessionCursor = Pick<SessionRecord, 'updatedAt' | 'id'>;

const COLUMNS = ['id', 'title', 'created_at', 'updated_at'] as const;
/** A page of turns stops at about this many characters, but always holds one. */
const MAX_PAGE_SIZE = 4 * 1024 * 1024;

/** Sessions and their turns. A session id means something only together with its user. */
export class Sessions {
  readonly #backend: Backend;
  readonly #reads: ReadQueue;

  constructor(backend: Backend, reads: ReadQueue) {
    this.#backend = backend;
    this.#reads = reads;
  }

  /** The most recently used first. */
  async list(userId: string, limit: number, after?: SessionCursor): Promise<SessionRecord[]> {
    let query = this.#backend.db.selectFrom('tw_sessions').select(COLUMNS).where('user_id', '=', userId);
    if (after) query = query.where(sql<boolean>`(updated_at, id) < (${after.updatedAt}, ${after.id})`);
    return (await query.orderBy('updated_at', 'desc').orderBy('id', 'desc').limit(limit).execute()).map(toSession);
  }

  async get(userId: string, id: string): Promise<SessionRecord | undefined> {
    const row = await this.#backend.db
      .selectFrom('tw_sessions')
      .select(COLUMNS)
      .where('user_id', '=', userId)
      .where('id', '=', id)
      .executeTakeFirst();
    return row && toSession(row);
  }

  async lastRun(userId: string, id: string): Promise<RunState | undefined> {
    const row = await this.#backend.db
      .selectFrom('tw_runs')
      .select(STATE_COLUMNS)
      .where('user_id', '=', userId)
      .where('session_id', '=', id)
      .where('turn', '>', UNLISTED)
      .orderBy('turn', 'desc')
      .limit(1)
      .executeTakeFirst();
    return row && toRunState(row);
  }

  /** The last turns before turn `before`, oldest first. Turns count from 1. */
  async turns(userId: string, id: string, limit: number, before: number = 2 ** 31 - 1): Promise<RunRecord[]> {
    const earlier = this.#backend.db
      .selectFrom('tw_runs')
      .where('user_id', '=', userId)
      .where('session_id', '=', id)
      .where('is_superseded', '=', 0)
      .where('turn', '>', UNLISTED)
      .where('turn', '<', before);
    const sizes = await earlier.select(['turn', 'size']).orderBy('turn', 'desc').limit(limit).execute();
    let total = 0;
    let first = before;
    for (const { turn, size } of sizes) {
      if (total > MAX_PAGE_SIZE) break;
      total += size;
      first = turn;
    }
    const page = earlier.selectAll().where('turn', '>=', first).orderBy('turn').limit(limit);
    return this.#reads.run(
      userId,
      async () => (await page.execute()).map(toRunRecord),
      () => total,
    );
  }

  /** Removes a session with its runs, logs and idempotency keys, unless one of its runs is under way. */
  async delete(userId: string, id: string): Promise<'deleted' | 'absent' | RunState> {
    const outcome = await this.#backend.exclusively(['runs', 'logs'], async (db) => {
      const [busy] = await findPrecedents(db, [{ userId, sessionId: id }]);
      if (busy?.outcome === 'session_busy') return busy.run;
      const runs = db.selectFrom('tw_runs').where('user_id', '=', userId).where('session_id', '=', id);
      await compactAllOf(db, await runs.select('instance_id').distinct().execute());
      await db.deleteFrom('tw_segments').where('run_id', 'in', runs.select('id')).execute();
      await db.deleteFrom('tw_sessions').where('user_id', '=', userId).where('id', '=', id).execute();
      // Runs are counted, because an unlisted one has no session's row.
      const { numDeletedRows } = await db
        .deleteFrom('tw_runs')
        .where('user_id', '=', userId)
        .where('session_id', '=', id)
        .executeTakeFirstOrThrow();
      return numDeletedRows > 0 ? 'deleted' : 'absent';
    });
    if (outcome === 'deleted') await this.#backend.scrub();
    return outcome;
  }
}

function toSession(row: Pick<Tables['tw_sessions'], (typeof COLUMNS)[number]>): SessionRecord {
  return { id: row.id, title: parseStored(row.title), createdAt: row.created_at, updatedAt: row.updated_at };
}
