import { existsSync, readFileSync } from 'node:fs';

const NL2SQL = new URL('../../../shared/nl2sql/', import.meta.url);

export const lacksNl2sqlData = !existsSync(NL2SQL);
if (lacksNl2sqlData) console.warn('Skipped the third-party NL2SQL data: ../shared/nl2sql is absent.');

export const readNl2sql = (name) => readFileSync(new URL(name, NL2SQL), 'utf8');

export const readQuestions = (name) =>
  readNl2sql(`${name}.jsonl`)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
