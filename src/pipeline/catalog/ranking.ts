import type { Query } from './query.ts';
import type { IndexedTable, SearchIndex } from './search-index.ts';

export interface Ranked {
  id: number;
  score: number;
}

const NAMED_BONUS = 1.5;
const NEIGHBOUR_SHARE = 0.2;

/** Best first. The tables that the question names take their places before any other. */
export function rank(query: Query, index: SearchIndex, limit: number): Ranked[] {
  if (query.matched.size === 0) return [];
  const scores = scoreTables(query, index);
  const scoreOf = (id: number): number => scores[id] as number;
  const bestFirst = (a: number, b: number): number => scoreOf(b) - scoreOf(a) || a - b;
  const named = pickNamed(query.namesakes, bestFirst).sort(bestFirst);
  return [...new Set([...named, ...leaders(scores, limit).sort(bestFirst)])]
    .slice(0, limit)
    .sort(bestFirst)
    .map((id) => ({ id, score: scoreOf(id) }));
}

/** A table's own match, a share of its neighbours' for the joins, and its database's, since a query stays in one. */
function scoreTables({ keys, namesakes }: Query, { tables, tableTerms, databaseTerms }: SearchIndex): Float64Array {
  const own = tableTerms.score(keys);
  for (const ids of namesakes) for (const id of ids) own[id] = (own[id] as number) + NAMED_BONUS;
  const priors = databaseTerms.score(keys);
  return own.map((score, id) => {
    const { neighbours, databaseId } = tables[id] as IndexedTable;
    const evidence = score + NEIGHBOUR_SHARE * sumOfBestTwo(neighbours, own);
    return evidence > 0 ? evidence + (priors[databaseId] as number) : 0;
  });
}

/** Two, so that a table that links two matches gains most, and a hub gains nothing by its many links. */
function sumOfBestTwo(ids: readonly number[], scores: Float64Array): number {
  let best = 0;
  let second = 0;
  for (let at = 0; at < ids.length; at++) {
    const score = scores[ids[at] as number] as number;
    second = Math.max(second, Math.min(best, score));
    best = Math.max(best, score);
  }
  return best + second;
}

/**
 * One table for each name, or a name as common as `user` would crowd out all else.
 * The least ambiguous names go first, so that `crm.user` settles which `user` is meant.
 */
function pickNamed(namesakes: Query['namesakes'], bestFirst: (a: number, b: number) => number): number[] {
  const picked = new Set<number>();
  for (const ids of namesakes.toSorted((a, b) => a.length - b.length))
    if (!ids.some((id) => picked.has(id))) picked.add(ids.reduce((a, b) => (bestFirst(a, b) < 0 ? a : b)));
  return [...picked];
}

/** The ids with the `count` highest scores above zero, and any that tie with them. */
function leaders(scores: Float64Array, count: number): number[] {
  const cutoff = scores.toSorted().at(-count) || Number.MIN_VALUE;
  const ids: number[] = [];
  for (let id = 0; id < scores.length; id++) if ((scores[id] as number) >= cutoff) ids.push(id);
  return ids;
}
