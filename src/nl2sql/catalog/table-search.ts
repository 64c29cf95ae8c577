import { parseDatabases, parseGlossary, parseLimit, parseQuestion } from './input.ts';
import { Phrases } from './phrases.ts';
import { isWeak, type Query, readQuestion } from './query.ts';
import { type Recommendation, rank } from './ranking.ts';
import type { Database, DatabaseInput, Glossary } from './schema.ts';
import { buildIndex } from './search-index.ts';
import { type Token, tokenize } from './tokens.ts';

export type { Recommendation };

/** Finds the tables for a question by its words, with no model. */
export interface TableSearch {
  /** Validated, with defaults filled in. */
  readonly databases: readonly Database[];
  /** The tables most likely to answer the question, best first; five at most unless `limit` says otherwise. */
  recommend(question: string, options?: { limit?: number }): Recommendation[];
  /** Whether the question's words match too little for `recommend` to be trusted. */
  isWeakMatch(question: string): boolean;
}

const DEFAULT_LIMIT = 5;
const WARM_UP_ROUNDS = 20;

export function createTableSearch(input: readonly DatabaseInput[], options: { glossary?: Glossary } = {}): TableSearch {
  const databases = parseDatabases(input);
  const glossary = new Phrases<Token[]>('stem');
  for (const [phrase, words] of parseGlossary(options.glossary ?? {}))
    for (const word of words) glossary.add(phrase, tokenize(word));
  const index = buildIndex(databases);
  const read = (question: string): Query => readQuestion(parseQuestion(question), index, glossary);

  const recommend: TableSearch['recommend'] = (question, { limit = DEFAULT_LIMIT } = {}) =>
    rank(read(question), index, parseLimit(limit));

  // Warms up V8: compiling the search takes longer than running it, and would otherwise delay the first question.
  for (const { table } of index.tables.slice(0, WARM_UP_ROUNDS)) recommend(`${table}: names, ids 和名称`);

  return { databases, recommend, isWeakMatch: (question) => isWeak(read(question)) };
}
