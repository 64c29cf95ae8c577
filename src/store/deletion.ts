import { setImmediate } from 'node:timers/promises';
import { type RawBuilder, type SelectQueryBuilder, sql } from 'kysely';
import type { Backend } from './backend.ts';
import { compactInSteps } from './compaction.ts';
import { IS_RUNNING, type Tables } from './schema.ts';
import { firstWithin, STEP_SIZE } from './sizes.ts';
import { tally } from './tally.ts';

export const RUNS_PER_DELETION = 50;

export type RunQuery = SelectQueryBuilder<Tables, 'tw_runs', object>;

const IS_SESSION_IDLE = sql<boolean>`not exists (
  select 1 from tw_runs as other
  where other.user_id = tw_runs.user_id and other.session_id = tw_runs.session_id and ${IS_RUNNING})`;

/**
 * Deletes the first few of these runs with their logs and idempotency keys, and the sessions that this leaves empty. It
 * spares a run whose session has one under way, or that fails `isDue` once the locks are held. Tells whether it found
 * any: call it until it finds none, and then scrub the backend.
 */
export async function deleteSome(
  backend: Backend,
  chosen: RunQuery,
  isDue: RawBuilder<boolean> = sql`true`,
): Promise<boolean> {
  await setImmediate();
  const found = await chosen
    .select(['id', 'size', 'instance_id', 'has_log'])
    .where(IS_SESSION_IDLE)
    .limit(RUNS_PER_DELETION)
    .execute();
  const runs = firstWithin(found, STEP_SIZE);
  if (runs.length === 0) return false;
  // A journal row holds other runs' events too. These runs have ended, so after this all of theirs are in segments.
  const instanceIds = new Set(runs.filter((run) => run.has_log === 1).map((run) => run.instance_id));
  for (const instanceId of instanceIds) await compactInSteps(backend, instanceId);

  await backend.exclusively(['runs', 'logs'], async (db) => {
    const due = await db
      .selectFrom('tw_runs')
      .select(['id', 'user_id', 'session_id'])
      .where('id', 'in', idsOf(runs))
      .where(IS_SESSION_IDLE)
      .where(isDue)
      .execute();
    if (due.length === 0) return;
    const ids = idsOf(due);
    await tally(db, ids);
    await db.deleteFrom('tw_segments').where('run_id', 'in', ids).execute();
    await db.deleteFrom('tw_runs').where('id', 'in', ids).execute();
    const keys = due.map((run) => sql`(user_id = ${run.user_id} and id = ${run.session_id})`);
    await sql`delete from tw_sessions where (${sql.join(keys, sql` or `)}) and not exists (
      select 1 from tw_runs where tw_runs.user_id = tw_sessions.user_id and session_id = tw_sessions.id)`.execute(db);
  });
  return true;
}

function idsOf(runs: { id: string }[]): string[] {
  return runs.map(({ id }) => id);
}
