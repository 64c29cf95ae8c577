import type { Label, Lexicon } from './lexicon.ts';
import type { Database, Table } from './schema.ts';

/** How well each term describes a table or a database, by the term's key. A word of a column counts 1. */
export type Weights = Map<string, number>;

const TABLE_LABEL = 2.4;
const DATABASE_LABEL = 0.25;
/** A pair counts on top of its two tokens. */
const PAIR = 0.6;
/** Splitting a run-together word is a guess. */
const PART = 0.5;

// Exponents. One word says less about a long name, a word that many tables share says less about each,
// and a large database holds more words by chance.
const LABEL_LENGTH_DECAY = 0.35;
const SHARING_DECAY = 0.2;
const DATABASE_SIZE_DECAY = 0.2;

/** A database is as good a match for a term as its best table. */
export function weigh(database: Database, labelsOf: Lexicon): { database: Weights; tables: Weights[] } {
  const tables = database.tables.map((table) => weighTable(table, labelsOf));
  const whole: Weights = new Map();
  const holders = new Map<string, number>();
  for (const label of labelsOf(database)) addLabel(whole, label, DATABASE_LABEL);
  for (const weights of tables) {
    for (const [key, weight] of weights) {
      raise(whole, key, weight);
      holders.set(key, (holders.get(key) ?? 0) + 1);
    }
  }
  for (const weights of tables) divide(weights, (key) => (holders.get(key) as number) ** SHARING_DECAY);
  divide(whole, () => tables.length ** DATABASE_SIZE_DECAY);
  return { database: whole, tables };
}

function weighTable(table: Table, labelsOf: Lexicon): Weights {
  const weights: Weights = new Map();
  for (const label of labelsOf(table)) addLabel(weights, label, TABLE_LABEL / label.tokenCount ** LABEL_LENGTH_DECAY);
  for (const column of table.columns) for (const label of labelsOf(column)) addLabel(weights, label, 1);
  return weights;
}

function addLabel(weights: Weights, { singles, pairs, parts }: Label, weight: number): void {
  for (const key of singles) raise(weights, key, weight);
  for (const key of pairs) raise(weights, key, weight * PAIR);
  for (const key of parts) raise(weights, key, weight * PART);
}

/** Only a term's best place counts, so a prefix on every column, or a comment that repeats the name, adds nothing. */
function raise(weights: Weights, key: string, weight: number): void {
  if (weight > (weights.get(key) ?? 0)) weights.set(key, weight);
}

function divide(weights: Weights, divisorOf: (key: string) => number): void {
  for (const [key, weight] of weights) weights.set(key, weight / divisorOf(key));
}
