import { sql } from 'kysely';
import type { Backend } from './backend.ts';
import { deleteSome, RUNS_PER_DELETION, type RunQuery } from './deletion.ts';
import type { ReadQueue } from './read-queue.ts';
import { parseStored, type RunRecord, type RunState, STATE_COLUMNS, toRunRecord, toRunState } from './records.ts';
import { IS_RUNNING, type Tables, UNLISTED } from './schema.ts';
import { firstWithin } from './sizes.ts';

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
const TITLES_PER_READ = 500;

/** Sessions and their turns. A session id means something only together with its user. */
export class Sessions {
  readonly #backend: Backend;
  readonly #reads: ReadQueue;
  #isScrubDue = false;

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

  /** As `list`, for the sessions whose title contains the text. It is compared here: the databases fold case differently. */
  async search(userId: string, text: string, limit: number, after?: SessionCursor): Promise<SessionRecord[]> {
    const wanted = fold(text);
    const found: SessionRecord[] = [];
    for (let cursor = after; found.length < limit; ) {
      const page = await this.#reads.run(userId, () => this.list(userId, TITLES_PER_READ, cursor));
      found.push(...page.filter(({ title }) => fold(title).includes(wanted)));
      if (page.length < TITLES_PER_READ) break;
      cursor = page.at(-1);
    }
    return found.slice(0, limit);
  }

  /** The session keeps its place in the list, and its age. */
  async rename(userId: string, id: string, title: string): Promise<SessionRecord | undefined> {
    const row = await this.#backend.db
      .updateTable('tw_sessions')
      .set({ title: JSON.stringify(title) })
      .where('user_id', '=', userId)
      .where('id', '=', id)
      .returning(COLUMNS)
      .executeTakeFirst();
    return row && toSession(row);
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
    const first = firstWithin(sizes, MAX_PAGE_SIZE).at(-1)?.turn ?? before;
    const page = earlier.selectAll().where('turn', '>=', first).orderBy('turn').limit(limit);
    return this.#reads.run(
      userId,
      async () => (await page.execute()).map(toRunRecord),
      (turns) => turns.reduce((sum, { size }) => sum + size, 0),
    );
  }

  /** A user's runs that are under way, on any instance. */
  async runningOf(userId: string): Promise<RunState[]> {
    return (await this.#runsOf(userId).select(STATE_COLUMNS).where(IS_RUNNING).execute()).map(toRunState);
  }

  /** Removes a session with its runs, logs and idempotency keys, or gives the run under way that prevents it. */
  async delete(userId: string, id: string): Promise<'deleted' | 'absent' | RunState> {
    // Runs are looked for, because an unlisted one has no session's row.
    const runs = this.#runsOf(userId).where('session_id', '=', id);
    const hadAny = await this.#deleteAll(runs.orderBy('turn'));
    const left = await runs.select(STATE_COLUMNS).orderBy('turn', 'desc').limit(1).executeTakeFirst();
    if (left !== undefined) return toRunState(left);
    return hadAny ? 'deleted' : 'absent';
  }

  /** Removes a user's sessions and unlisted runs, except those under way. Tells whether nothing is left. */
  async erase(userId: string): Promise<boolean> {
    const runs = this.#runsOf(userId).orderBy('session_id').orderBy('turn');
    await this.#deleteAll(runs);
    return (await runs.select('id').limit(1).executeTakeFirst()) === undefined;
  }

  /** Removes some of the sessions in which nothing has begun or ended for so long. Tells whether more may be due. */
  async expire(ageMs: number): Promise<boolean> {
    const { db, now } = this.#backend;
    const cutoff = sql<number>`(select ${now}) - ${ageMs}`;
    const hasLastRunEnded = sql<boolean>`not exists (
      select 1 from tw_runs where tw_runs.user_id = tw_sessions.user_id and session_id = tw_sessions.id
        and turn = tw_sessions.turns and (ended_at is null or ended_at >= ${cutoff}))`;
    const oldest = await db
      .selectFrom('tw_sessions')
      .select(['user_id', 'id', 'turns as size'])
      .where('updated_at', '<', cutoff)
      .where(hasLastRunEnded)
      .orderBy('updated_at')
      .limit(RUNS_PER_DELETION)
      .execute();
    const keys = firstWithin(oldest, RUNS_PER_DELETION).map(
      ({ user_id, id }) => sql`(user_id = ${user_id} and session_id = ${id})`,
    );
    const runs = (): RunQuery =>
      db
        .selectFrom('tw_runs')
        .where(sql<boolean>`(${sql.join(keys, sql` or `)})`)
        .orderBy('turn');
    // A session that is asked a question meanwhile is no longer due.
    const isStillDue = sql<boolean>`(select updated_at from tw_sessions
      where tw_sessions.user_id = tw_runs.user_id and tw_sessions.id = tw_runs.session_id) < ${cutoff}`;
    const isMore = keys.length > 0 && (await deleteSome(this.#backend, runs(), isStillDue));
    if (!isMore && this.#isScrubDue) await this.#backend.scrub();
    this.#isScrubDue = isMore;
    return isMore;
  }

  #runsOf(userId: string): RunQuery {
    return this.#backend.db.selectFrom('tw_runs').where('user_id', '=', userId);
  }

  /** Tells whether there were any. */
  async #deleteAll(runs: RunQuery): Promise<boolean> {
    let hadAny = false;
    while (await deleteSome(this.#backend, runs)) hadAny = true;
    if (hadAny) await this.#backend.scrub();
    return hadAny;
  }
}

/** Makes letters of either case, and full-width and half-width forms, the same. Lower case first, which joins ẞ and ß. */
function fold(text: string): string {
  return text.normalize('NFKC').toLowerCase().toUpperCase().normalize('NFKC');
}

function toSession(row: Pick<Tables['tw_sessions'], (typeof COLUMNS)[number]>): SessionRecord {
  return { id: row.id, title: parseStored(row.title), createdAt: row.created_at, updatedAt: row.updated_at };
}
