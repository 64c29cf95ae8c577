import type { Query } from './query.ts';
import type { SearchIndex, TableName } from './search-index.ts';

export interface Recommendation extends TableName {
  /** Comparable only within one answer. */
  score: number;
}

type Order = (a: number, b: number) => number;

const NAMED_BONUS = 0.75;
const NEIGHBOUR_WEIGHT = 0.25;
const DATABASE_WEIGHT = 1.25;

/** Best first. The tables that the question names take their places before any other. */
export function rank(query: Query, index: SearchIndex, limit: number): Recommendation[] {
  if (query.matched.size === 0) return [];
  const scores = scoreTables(query, index);
  const scoreOf = (id: number): number => scores[id] as number;
  const bestFirst: Order = (a, b) => scoreOf(b) - scoreOf(a) || a - b;
  const named = pickNamed(query.namesakes, bestFirst).sort(bestFirst);
  return [...new Set([...named, ...leaders(scores, limit, bestFirst)])]
    .slice(0, limit)
    .sort(bestFirst)
    .map((id) => ({ ...(index.tables[id] as TableName), score: scoreOf(id) }));
}

/** Adds a table's own score, part of its neighbours' (a query joins them) and its database's (a query stays in one). */
function scoreTables({ keys, namesakes }: Query, index: SearchIndex): Float64Array {
  const own = index.tableTerms.score(keys);
  for (const ids of namesakes) for (const id of ids) own[id] = (own[id] as number) + NAMED_BONUS;
  const priors = index.databaseTerms.score(keys);
  const scores = neighbourScores(own, index.neighbours);
  for (let id = 0; id < scores.length; id++) {
    const evidence = (own[id] as number) + NEIGHBOUR_WEIGHT * (scores[id] as number);
    if (evidence > 0) scores[id] = evidence + DATABASE_WEIGHT * (priors[index.databaseIds[id] as number] as number);
  }
  return scores;
}

/** Sums each table's two best neighbours, so a table that links two matches gains, and many joins add nothing more. */
function neighbourScores(own: Float64Array, neighbours: SearchIndex['neighbours']): Float64Array {
  const best = new Float64Array(own.length);
  const bestTwo = new Float64Array(own.length);
  for (let from = 0; from < own.length; from++) {
    const score = own[from] as number;
    if (score === 0) continue;
    for (const to of neighbours[from] as number[]) {
      bestTwo[to] = Math.max(bestTwo[to] as number, (best[to] as number) + score);
      best[to] = Math.max(best[to] as number, score);
    }
  }
  return bestTwo;
}

/**
 * One table for each name, or a name as common as `user` would crowd out all else.
 * The least ambiguous names go first, so that `crm.user` settles which `user` is meant.
 */
function pickNamed(namesakes: Query['namesakes'], bestFirst: Order): number[] {
  const picked = new Set<number>();
  for (const ids of namesakes.toSorted((a, b) => a.length - b.length))
    if (!ids.some((id) => picked.has(id))) picked.add(ids.reduce((a, b) => (bestFirst(a, b) < 0 ? a : b)));
  return [...picked];
}

/** The best ids with a score above zero, in order, and at least `count` if there are so many. Sorting all is slow. */
function leaders(scores: Float64Array, count: number, bestFirst: Order): number[] {
  const ids: number[] = [];
  let cutoff = 0;
  for (let id = 0; id < scores.length; id++) {
    if ((scores[id] as number) <= cutoff) continue;
    ids.push(id);
    if (ids.length < 2 * count) continue;
    ids.sort(bestFirst).splice(count);
    cutoff = scores[ids.at(-1) as number] as number;
  }
  return ids.sort(bestFirst);
}
