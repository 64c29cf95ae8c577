import { sql } from 'kysely';
import { asObject } from '../core/json.ts';
import type { UsageCounts } from '../core/relay-types.ts';
import type { Db, Tables } from './schema.ts';

const NOTHING: Readonly<UsageCounts> = {
  runs: 0,
  completed: 0,
  cancelled: 0,
  failed: 0,
  interrupted: 0,
  runs_without_usage: 0,
  input_tokens: 0,
  output_tokens: 0,
  cached_tokens: 0,
  reasoning_tokens: 0,
};
const COUNTS = Object.keys(NOTHING) as (keyof UsageCounts)[];
const SUMS = Object.fromEntries(COUNTS.map((name) => [name, sql.raw<number>(`tw_usage.${name} + excluded.${name}`)]));
/** No real run comes near this. Larger figures could add up to a total that the databases refuse. */
const MAX_TOKENS = 2 ** 32;

/**
 * Adds to the usage totals those of these runs that have ended and are not in them yet. The caller's transaction holds
 * the `logs` lock. A run is marked in the transaction that adds it, so a crash or a failover keeps both changes or neither.
 */
export async function tally(db: Db, runIds: string[]): Promise<void> {
  const runs = await db
    .updateTable('tw_runs')
    .set({ is_counted: 1 })
    .where('id', 'in', runIds)
    // Not `UNCOUNTED`: PostgreSQL would then walk that index, which holds every run after an upgrade.
    .where('is_counted', '=', 0)
    .where('status', '!=', 'running')
    .returning(['user_id', 'model', 'status', 'ended_at', 'usage'])
    .returning(sql<string | null>`case when usage is null then answer end`.as('answer'))
    .execute();
  const totals = new Map<string, Tables['tw_usage']>();
  for (const { user_id, model, status, ended_at, usage, answer } of runs) {
    const day = new Date(ended_at as number).toISOString().slice(0, 10);
    const total = totals.getOrInsert(JSON.stringify([day, user_id, model]), { day, user_id, model, ...NOTHING });
    total.runs++;
    if (status !== 'running') total[status]++;
    // Before format 3, a run's usage was stored only within its answer.
    addTokens(total, usage === null ? parseOrNull(answer)?.usage : parseOrNull(usage));
  }
  if (totals.size === 0) return;
  await db
    .insertInto('tw_usage')
    .values([...totals.values()])
    .onConflict((conflict) => conflict.columns(['user_id', 'day', 'model']).doUpdateSet(SUMS))
    .execute();
}

function addTokens(total: UsageCounts, usage: unknown): void {
  const { inputTokens, outputTokens, cachedTokens, reasoningTokens } = asObject(usage);
  if (!isFigure(inputTokens) || !isFigure(outputTokens)) total.runs_without_usage++;
  if (isFigure(inputTokens)) total.input_tokens += inputTokens;
  if (isFigure(outputTokens)) total.output_tokens += outputTokens;
  if (isFigure(cachedTokens)) total.cached_tokens += cachedTokens;
  if (isFigure(reasoningTokens)) total.reasoning_tokens += reasoningTokens;
}

function isFigure(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MAX_TOKENS;
}

/** A garbled row counts as a run with no figure. An error would stop all counting, and the row's own deletion. */
function parseOrNull(json: string | null): { usage?: unknown } | null {
  try {
    return JSON.parse(json ?? 'null');
  } catch {
    return null;
  }
}
