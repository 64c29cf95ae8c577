import { type RawBuilder, sql } from 'kysely';
import type { Message } from '../client/relay-types.ts';
import { type RunState, STATE_COLUMNS, toRunState } from './records.ts';
import { type Db, IS_RUNNING } from './schema.ts';

export interface Idempotency {
  key: string;
  requestHash: string;
}

export interface NewRun {
  id: string;
  userId: string;
  sessionId: string;
  instanceId: string;
  model: string;
  input: Message[];
  /** For a new session. */
  title: string;
  /** If there are any, they replace the session's. */
  system: Message[];
  idempotency?: Idempotency;
  messageKey?: string;
  scope?: string;
}

export interface RunLimits {
  maxRuns: number;
  maxRunsPerUser: number;
}

export type Admission =
  | { outcome: 'admitted'; run: RunState; turn: number; system: Message[] }
  | { outcome: 'repeated' | 'session_busy'; run: RunState }
  | { outcome: 'key_reused' | 'too_many_runs' | 'too_many_user_runs' | 'fenced' };

export async function findRepeated(
  db: Db,
  userId: string,
  { key, requestHash }: Idempotency,
): Promise<Admission | undefined> {
  const row = await db
    .selectFrom('tw_runs')
    .select([...STATE_COLUMNS, 'request_hash'])
    .where('user_id', '=', userId)
    .where('idempotency_key', '=', key)
    .executeTakeFirst();
  if (row === undefined) return undefined;
  return row.request_hash === requestHash ? { outcome: 'repeated', run: toRunState(row) } : { outcome: 'key_reused' };
}

export async function findRunning(db: Db, userId: string, sessionId: string): Promise<RunState | undefined> {
  const row = await db
    .selectFrom('tw_runs')
    .select(STATE_COLUMNS)
    .where('user_id', '=', userId)
    .where('session_id', '=', sessionId)
    .where(IS_RUNNING)
    .executeTakeFirst();
  return row && toRunState(row);
}

/** Leaves out those that repeat a key or name a busy session, which is their answer even at a limit. */
export async function withoutPrecedent<T extends { run: NewRun }>(db: Db, applicants: T[]): Promise<T[]> {
  if (applicants.length === 0) return [];
  const terms = applicants.flatMap(({ run: { userId, sessionId, idempotency } }) => [
    sql`(user_id = ${userId} and session_id = ${sessionId} and ${IS_RUNNING})`,
    ...(idempotency ? [sql`(user_id = ${userId} and idempotency_key = ${idempotency.key})`] : []),
  ]);
  const rows = await db
    .selectFrom('tw_runs')
    .select(['user_id', 'session_id', 'idempotency_key'])
    .where(sql<boolean>`${sql.join(terms, sql` or `)}`)
    .execute();
  const hasPrecedent = ({ userId, sessionId, idempotency }: NewRun): boolean =>
    rows.some(
      (row) => row.user_id === userId && (row.session_id === sessionId || row.idempotency_key === idempotency?.key),
    );
  return applicants.filter(({ run }) => !hasPrecedent(run));
}

/** Checks and records a new run. The caller holds the `runs` lock. */
export async function admit(db: Db, now: RawBuilder<number>, run: NewRun, limits: RunLimits): Promise<Admission> {
  const repeated = run.idempotency && (await findRepeated(db, run.userId, run.idempotency));
  if (repeated) return repeated;
  const running = await findRunning(db, run.userId, run.sessionId);
  if (running) return { outcome: 'session_busy', run: running };

  // Counting leased runs leaves no counter for a crash to leak.
  const leased = db
    .selectFrom('tw_runs')
    .select(sql<number>`count(*)`.as('count'))
    .where(IS_RUNNING)
    .where('instance_id', 'in', db.selectFrom('tw_instances').select('id').where('lease_until', '>=', now));
  const counts = await db
    .selectFrom('tw_instances')
    .select([leased.as('all'), leased.where('user_id', '=', run.userId).as('own')])
    .where('id', '=', run.instanceId)
    .executeTakeFirst();
  if (counts === undefined) return { outcome: 'fenced' };
  if (Number(counts.all) >= limits.maxRuns) return { outcome: 'too_many_runs' };
  if (Number(counts.own) >= limits.maxRunsPerUser) return { outcome: 'too_many_user_runs' };
  return insertRun(db, now, run);
}

async function supersede(db: Db, { userId, sessionId }: NewRun, messageKey: string): Promise<void> {
  const asked = db
    .selectFrom('tw_runs')
    .select((query) => query.fn.min('turn').as('turn'))
    .where('user_id', '=', userId)
    .where('session_id', '=', sessionId)
    .where('message_key', '=', messageKey)
    .where('is_superseded', '=', 0);
  await db
    .updateTable('tw_runs')
    .set({ is_superseded: 1 })
    .where('user_id', '=', userId)
    .where('session_id', '=', sessionId)
    .where('turn', '>=', asked)
    .execute();
}

async function insertRun(db: Db, now: RawBuilder<number>, run: NewRun): Promise<Admission> {
  const system = JSON.stringify(run.system);
  const session = await db
    .insertInto('tw_sessions')
    .values({
      user_id: run.userId,
      id: run.sessionId,
      title: JSON.stringify(run.title),
      system,
      turns: 1,
      created_at: now,
      updated_at: now,
    })
    .onConflict((conflict) =>
      conflict
        .columns(['user_id', 'id'])
        .doUpdateSet({ turns: sql`tw_sessions.turns + 1`, updated_at: now, ...(run.system.length > 0 && { system }) }),
    )
    .returning(['turns', 'system'])
    .executeTakeFirstOrThrow();

  if (run.messageKey !== undefined) await supersede(db, run, run.messageKey);
  const input = JSON.stringify(run.input);
  const row = await db
    .insertInto('tw_runs')
    .values({
      id: run.id,
      user_id: run.userId,
      session_id: run.sessionId,
      turn: session.turns,
      instance_id: run.instanceId,
      model: run.model,
      status: 'running',
      message_key: run.messageKey,
      scope: run.scope,
      idempotency_key: run.idempotency?.key,
      request_hash: run.idempotency?.requestHash,
      has_log: 1,
      size: input.length,
      created_at: now,
      input,
    })
    .returning(STATE_COLUMNS)
    .executeTakeFirstOrThrow();
  return { outcome: 'admitted', run: toRunState(row), turn: session.turns, system: JSON.parse(session.system) };
}
