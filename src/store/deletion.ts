import { setImmediate } from 'node:timers/promises';
import { type SelectQueryBuilder, sql } from 'kysely';
import type { Backend } from './backend.ts';
import { compactInSteps } from './compaction.ts';
import { type Db, IS_RUNNING, type Tables } from './schema.ts';
import { firstWithin, STEP_SIZE } from './sizes.ts';
import { tally } from './tally.ts';

const RUNS_PER_STEP = 50;

/** Chooses runs. It is asked again under the locks, so that what has changed meanwhile is spared. */
export type Choice = (db: Db) => SelectQueryBuilder<Tables, 'tw_runs', object>;

const IS_SESSION_IDLE = sql<boolean>`not exists (
  select 1 from tw_runs as other
  where other.user_id = tw_runs.user_id and other.session_id = tw_runs.session_id and ${IS_RUNNING})`;

/**
 * Deletes some of the chosen runs with their logs and idempotency keys, and the sessions that this leaves empty. It
 * spares sessions that have a run under way. Returns how many runs it has looked at: call it until that is none, and
 * then scrub the backend.
 */
export async function deleteSome(backend: Backend, choose: Choice): Promise<number> {
  await setImmediate();
  const due = await choose(backend.db)
    .select(['id', 'size', 'instance_id', 'has_log'])
    .where(IS_SESSION_IDLE)
    .limit(RUNS_PER_STEP)
    .execute();
  const runs = firstWithin(due, STEP_SIZE);
  if (runs.length === 0) return 0;
  // A journal row holds other runs' events too. These runs have ended, so after this all of theirs are in segments.
  const instanceIds = new Set(runs.filter((run) => run.has_log === 1).map((run) => run.instance_id));
  for (const instanceId of instanceIds) await compactInSteps(backend, instanceId);

  await backend.exclusively(['runs', 'logs'], async (db) => {
    const stillDue = await choose(db)
      .clearOrderBy()
      .select(['id', 'user_id', 'session_id'])
      .where('id', 'in', idsOf(runs))
      .where(IS_SESSION_IDLE)
      .execute();
    if (stillDue.length === 0) return;
    const ids = idsOf(stillDue);
    await tally(db, ids);
    await db.deleteFrom('tw_segments').where('run_id', 'in', ids).execute();
    await db.deleteFrom('tw_runs').where('id', 'in', ids).execute();
    const keys = stillDue.map((run) => sql`(user_id = ${run.user_id} and id = ${run.session_id})`);
    await sql`delete from tw_sessions where (${sql.join(keys, sql` or `)}) and not exists (
      select 1 from tw_runs where tw_runs.user_id = tw_sessions.user_id and session_id = tw_sessions.id)`.execute(db);
  });
  return runs.length;
}

function idsOf(runs: { id: string }[]): string[] {
  return runs.map(({ id }) => id);
}
