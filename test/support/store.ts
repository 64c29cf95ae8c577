import { AnswerBuilder } from '../../src/core/answer.ts';
import { openPostgres } from '../../src/store/postgres.ts';
import { openSqlite } from '../../src/store/sqlite.ts';
import { later } from './processes.js';

export const USAGE = { inputTokens: 100, outputTokens: 20, cachedTokens: 60, reasoningTokens: 5 };

export async function openBackend(location) {
  const backend = location.includes('://') ? openPostgres(location) : await openSqlite(location);
  later(backend.close);
  return backend;
}

/** The counts of all rows of usage, added up: a test may run across midnight. */
export function totalOf(rows) {
  const total = {};
  for (const { day, user_id, model, ...counts } of rows)
    for (const [name, count] of Object.entries(counts)) total[name] = (total[name] ?? 0) + count;
  return total;
}

/** Stores runs that have ended, with no relay to count them. Each is `{ id, usage, ...fields of its admission }`. */
export async function storeRuns(store, runs) {
  const instanceId = crypto.randomUUID();
  await store.leases.take(instanceId, 60_000);
  const limits = { maxRuns: 9999, maxRunsPerUser: 9999 };
  const usual = { userId: 'u', instanceId, model: 'm', input: [], title: '', system: [] };
  await Promise.all(runs.map((run) => store.runs.admit({ ...usual, sessionId: run.id, ...run }, limits)));
  const commit = {
    instanceId,
    batch: 1,
    leaseMs: 60_000,
    slices: runs.map(({ id }) => ({ runId: id, firstSeq: 1, events: [`"<${id} event>"`] })),
    endings: runs.map(({ id, usage = USAGE }) => {
      const answer = { ...new AnswerBuilder().build(), usage };
      return { runId: id, status: 'completed', lastSeq: 1, answer, error: null };
    }),
  };
  await store.runs.commit(commit);
  return commit;
}
