import type { Label, Lexicon } from './lexicon.ts';
import type { Database, Table } from './schema.ts';

/** How well each term describes a table or a database, by the term's key. */
export type Weights = Map<string, number>;

const TABLE_LABEL = 2.4;
const COLUMN_LABEL = 1.5;
const DATABASE_LABEL = 0.5;
/** A pair counts on top of its two tokens. */
const PAIR = 0.6;
/** Splitting a run-together word is a guess. */
const PART = 0.5;
/** An exponent: one word says less about a long name or comment. */
const LABEL_LENGTH_DECAY = 0.4;
/** An exponent: a large database holds more words by chance. */
const DATABASE_SIZE_DECAY = 0.25;

export function weighTable(table: Table, labelsOf: Lexicon): Weights {
  const weights: Weights = new Map();
  addLabels(weights, labelsOf(table), TABLE_LABEL);
  for (const column of table.columns) addLabels(weights, labelsOf(column), COLUMN_LABEL);
  return weights;
}

/** A database is as good a match for a term as its best table. */
export function weighDatabase(database: Database, tables: readonly Weights[], labelsOf: Lexicon): Weights {
  const weights: Weights = new Map();
  addLabels(weights, labelsOf(database), DATABASE_LABEL);
  for (const table of tables) for (const [key, weight] of table) raise(weights, key, weight);
  for (const [key, weight] of weights) weights.set(key, weight / tables.length ** DATABASE_SIZE_DECAY);
  return weights;
}

function addLabels(weights: Weights, labels: readonly Label[], importance: number): void {
  for (const { tokenCount, singles, pairs, parts } of labels) {
    const weight = importance / tokenCount ** LABEL_LENGTH_DECAY;
    for (const key of singles) raise(weights, key, weight);
    for (const key of pairs) raise(weights, key, weight * PAIR);
    for (const key of parts) raise(weights, key, weight * PART);
  }
}

/** Only a term's best place counts, so a prefix on every column, or a comment that repeats the name, adds nothing. */
function raise(weights: Weights, key: string, weight: number): void {
  if (weight > (weights.get(key) ?? 0)) weights.set(key, weight);
}
