import { type RawBuilder, sql } from 'kysely';
import type { JsonObject } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { parseStored, type RunState, STATE_COLUMNS, toRunState } from './records.ts';
import { type Db, IS_RUNNING, type Tables, UNLISTED } from './schema.ts';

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
  /** What the door must remember of its request. An unlisted run keeps none. */
  doorData?: JsonObject;
  /** It gets no session, and goes with its log. Its `sessionId` must be new. */
  isUnlisted?: boolean;
}

export interface RunLimits {
  maxRuns: number;
  maxRunsPerUser: number;
}

export interface Application {
  run: NewRun;
  /** The run's input as JSON. */
  input: string;
  limits: RunLimits;
}

export type Admission =
  | { outcome: 'admitted'; run: RunState; turn: number; system: Message[] }
  | { outcome: 'repeated' | 'session_busy'; run: RunState }
  | { outcome: 'key_reused' | 'too_many_runs' | 'too_many_user_runs' | 'fenced' };

type Claim = Pick<NewRun, 'userId' | 'idempotency'> & { sessionId?: string };

/** For each claim, the run that has its key, or else the one under way in its session. */
export async function findPrecedents(db: Db, claims: Claim[]): Promise<(Admission | undefined)[]> {
  const terms = claims.flatMap(({ userId, sessionId, idempotency }) => [
    ...(sessionId === undefined ? [] : [sql`(user_id = ${userId} and session_id = ${sessionId} and ${IS_RUNNING})`]),
    ...(idempotency ? [sql`(user_id = ${userId} and idempotency_key = ${idempotency.key})`] : []),
  ]);
  const rows = await db
    .selectFrom('tw_runs')
    .select([...STATE_COLUMNS, 'idempotency_key', 'request_hash'])
    .where(sql<boolean>`${sql.join(terms, sql` or `)}`)
    .execute();
  return claims.map(({ userId, sessionId, idempotency }) => {
    const own = rows.filter((row) => row.user_id === userId);
    const keyed = own.find((row) => row.idempotency_key === idempotency?.key);
    if (keyed && keyed.request_hash !== idempotency?.requestHash) return { outcome: 'key_reused' };
    const found = keyed ?? own.find((row) => row.session_id === sessionId && row.status === 'running');
    return found && { outcome: keyed ? 'repeated' : 'session_busy', run: toRunState(found) };
  });
}

/** Checks and records new runs, in order. No two share a session or a key, and the caller holds the `runs` lock. */
export async function admit(db: Db, now: RawBuilder<number>, group: Application[]): Promise<Admission[]> {
  const runs = group.map(({ run }) => run);
  const precedents = await findPrecedents(db, runs);
  const { instances, total, byUser } = await countRunning(db, now);
  const admitted: Application[] = [];
  const refusals = group.map((application, index): Admission | undefined => {
    const { run, limits } = application;
    const own = byUser.get(run.userId) ?? 0;
    if (precedents[index]) return precedents[index];
    if (!instances.has(run.instanceId)) return { outcome: 'fenced' };
    if (total + admitted.length >= limits.maxRuns) return { outcome: 'too_many_runs' };
    if (own >= limits.maxRunsPerUser) return { outcome: 'too_many_user_runs' };
    byUser.set(run.userId, own + 1);
    admitted.push(application);
    return undefined;
  });
  const admissions = admitted.length === 0 ? [] : await insertRuns(db, now, admitted);
  return refusals.map((refusal) => refusal ?? (admissions.shift() as Admission));
}

/** Counting leased runs leaves no counter for a crash to leak. */
async function countRunning(
  db: Db,
  now: RawBuilder<number>,
): Promise<{ instances: Set<string>; total: number; byUser: Map<string | null, number> }> {
  const rows = await db
    .selectFrom('tw_instances')
    .leftJoin('tw_runs', (join) =>
      join
        .onRef('instance_id', '=', 'tw_instances.id')
        .on(IS_RUNNING)
        .on('lease_until', '>=', sql<number>`(select ${now})`),
    )
    .select(['tw_instances.id', 'user_id', sql<number>`count(user_id)`.as('count')])
    .groupBy(['tw_instances.id', 'user_id'])
    .execute();
  const byUser = new Map<string | null, number>();
  for (const { user_id, count } of rows) byUser.set(user_id, (byUser.get(user_id) ?? 0) + count);
  return {
    byUser,
    instances: new Set(rows.map(({ id }) => id)),
    total: rows.reduce((sum, { count }) => sum + count, 0),
  };
}

async function supersede(db: Db, { userId, sessionId }: NewRun, messageKey: string): Promise<void> {
  const asked = db
    .selectFrom('tw_runs')
    .select((query) => query.fn.min('turn').as('turn'))
    .where('user_id', '=', userId)
    .where('session_id', '=', sessionId)
    // A turn that came through another door has no key, so clients know it by its run's id.
    .where((row) => row.or([row('message_key', '=', messageKey), row('id', '=', messageKey)]))
    .where('is_superseded', '=', 0);
  await db
    .updateTable('tw_runs')
    .set({ is_superseded: 1 })
    .where('user_id', '=', userId)
    .where('session_id', '=', sessionId)
    .where('turn', '>=', asked)
    .execute();
}

type CountedSession = Pick<Tables['tw_sessions'], 'user_id' | 'id' | 'turns' | 'system'>;

/** Starts each run's session, or counts one more turn in it. */
async function addTurns(db: Db, now: RawBuilder<number>, runs: NewRun[]): Promise<CountedSession[]> {
  if (runs.length === 0) return [];
  return db
    .insertInto('tw_sessions')
    .values(
      runs.map((run) => ({
        user_id: run.userId,
        id: run.sessionId,
        title: JSON.stringify(run.title),
        system: JSON.stringify(run.system),
        turns: 1,
        created_at: now,
        updated_at: now,
      })),
    )
    .onConflict((conflict) =>
      conflict.columns(['user_id', 'id']).doUpdateSet({
        turns: sql`tw_sessions.turns + 1`,
        updated_at: now,
        system: sql`coalesce(nullif(excluded.system, '[]'), tw_sessions.system)`,
      }),
    )
    .returning(['user_id', 'id', 'turns', 'system'])
    .execute();
}

async function insertRuns(db: Db, now: RawBuilder<number>, admitted: Application[]): Promise<Admission[]> {
  const listed = admitted.map(({ run }) => run).filter((run) => !run.isUnlisted);
  const sessions = await addTurns(db, now, listed);
  const rows = [];
  const admissions: Admission[] = [];
  for (const { run, input } of admitted) {
    // Neither database promises the order of the rows that it returns.
    const session = sessions.find(({ user_id, id }) => user_id === run.userId && id === run.sessionId);
    const { turns: turn, system } = session ?? { turns: UNLISTED, system: '[]' };
    if (run.messageKey !== undefined && turn > 1) await supersede(db, run, run.messageKey);
    const doorData = run.doorData && !run.isUnlisted ? JSON.stringify(run.doorData) : null;
    const row = {
      id: run.id,
      user_id: run.userId,
      session_id: run.sessionId,
      turn,
      instance_id: run.instanceId,
      model: run.model,
      status: 'running',
      message_key: run.messageKey ?? null,
      scope: run.scope ?? null,
      idempotency_key: run.idempotency?.key ?? null,
      request_hash: run.idempotency?.requestHash ?? null,
      last_seq: null,
      has_log: 1,
      size: input.length + (doorData?.length ?? 0),
      created_at: now,
      input,
      door_data: doorData,
    } as const;
    rows.push(row);
    admissions.push({ outcome: 'admitted', run: toRunState(row), turn, system: parseStored(system) });
  }
  await db.insertInto('tw_runs').values(rows).execute();
  return admissions;
}
