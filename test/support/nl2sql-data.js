import { existsSync, readFileSync } from 'node:fs';

const DATA = new URL('../../../shared/nl2sql/', import.meta.url);
export const read = (file) => readFileSync(new URL(file, DATA), 'utf8');

export const SETS = ['spider', 'chase'];
export const isAbsent = !existsSync(DATA);
if (isAbsent) console.warn('Skipped the third-party NL2SQL data: ../shared/nl2sql is absent.');
export const schemasOf = (set) => JSON.parse(read(`${set}-schemas.json`));
export const questionsOf = (set, split) =>
  read(`${set}-${split}.jsonl`)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** The mean share, in percent, of a question's gold tables that are among those recommended. */
export function recall(catalogOf, questions, limit) {
  let sum = 0;
  for (const { question, db, tables } of questions) {
    const found = catalogOf(db)
      .recommend(question, { limit })
      .filter((hit) => hit.db === db && tables.includes(hit.table));
    sum += found.length / tables.length;
  }
  return (100 * sum) / questions.length;
}
