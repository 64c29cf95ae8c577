import { parseDatabases, parseGlossary, parseLimit, parseQuestion } from './input.ts';
import { Phrases } from './phrases.ts';
import { type Database, type DatabaseInput, fullName, type Glossary } from './schema.ts';
import { type Term, termsOf, tokenize } from './terms.ts';

export interface Recommendation {
  db: string;
  /** As `fullName` gives it. */
  table: string;
  score: number;
}

export interface Catalog {
  /** Validated, with defaults filled in. */
  readonly databases: readonly Database[];
  /** The tables most likely to answer the question, best first; five at most unless `limit` says otherwise. */
  recommend(question: string, options?: { limit?: number }): Recommendation[];
  /** Whether the question's words match too little for `recommend` to be trusted. */
  isWeakMatch(question: string): boolean;
}

export function createCatalog(input: readonly DatabaseInput[], options: { glossary?: Glossary } = {}): Catalog {
  const databases = parseDatabases(input);
  const glossary = new Phrases<string>();
  for (const [phrase, words] of parseGlossary(options.glossary ?? {}))
    for (const word of words) glossary.add(tokenize(phrase), word);
  const tables = databases.flatMap(({ db, tables }) => tables.map((table) => ({ db, table })));
  const postings = new Map<string, Map<number, number>>();
  const names = new Phrases<number>();
  for (const [id, { table }] of tables.entries()) {
    names.add(tokenize(table.name), id);
    const columns = table.columns.flatMap(({ name, comment, aliases }) => [name, comment, ...aliases]);
    for (const [weight, texts] of [
      [1, columns],
      [2, [table.name, table.comment, ...table.aliases]],
    ] as const)
      for (const { key } of termsOf(tokenize(texts.join(','))))
        postings.set(key, (postings.get(key) ?? new Map<number, number>()).set(id, weight));
  }

  function read(question: string): { terms: Term[]; named: number[][]; length: number } {
    const tokens = tokenize(parseQuestion(question));
    const glossed = glossary.find(tokens).flatMap(({ values }) => tokenize(values.join(',')));
    const terms = termsOf([...tokens, ...glossed]).filter(({ key }) => postings.has(key));
    const named = names.find(tokens).map(({ values }) => values);
    const isRelevant = terms.some(({ tokens }) => tokens.length > 1 || tokens[0]?.kind === 'word');
    return { terms: isRelevant ? terms : [], named, length: tokens.filter(({ isStop }) => !isStop).length };
  }

  return {
    databases,
    recommend(question, { limit = 5 } = {}) {
      parseLimit(limit);
      const { terms, named } = read(question);
      const scores = new Map<number, number>(named.flat().map((id) => [id, 1]));
      for (const key of new Set(terms.map((term) => term.key))) {
        const holders = postings.get(key) as Map<number, number>;
        const rarity = Math.log(1 + tables.length / holders.size);
        for (const [id, weight] of holders) scores.set(id, (scores.get(id) ?? 0) + weight * rarity);
      }
      const byScore = (a: number, b: number): number => (scores.get(b) ?? 0) - (scores.get(a) ?? 0) || a - b;
      const kept = named.map((ids) => ids.toSorted(byScore)[0] as number).sort(byScore);
      return [...new Set([...kept, ...[...scores.keys()].sort(byScore)])]
        .slice(0, limit)
        .sort(byScore)
        .map((id) => {
          const { db, table } = tables[id] as (typeof tables)[number];
          return { db, table: fullName(table), score: scores.get(id) ?? 0 };
        });
    },
    isWeakMatch(question) {
      const { terms, length } = read(question);
      return new Set(terms.flatMap(({ tokens }) => tokens)).size <= length / 4;
    },
  };
}
