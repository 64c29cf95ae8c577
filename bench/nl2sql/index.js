// Usage: node bench/nl2sql/index.js [dev|train]
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createCatalog } from '../../dist/nl2sql/catalog/catalog.js';
import { isAbsent, questionsOf, recall, SETS, schemasOf } from '../../test/support/nl2sql-data.js';
import { table } from '../report.js';

const withoutComments = (schemas) =>
  JSON.parse(JSON.stringify(schemas, (key, value) => (key === 'comment' ? '' : value)));

/** Answers each question from a catalog that holds its own database alone. */
function byDatabase(schemas) {
  const catalogs = new Map(schemas.map((database) => [database.db, createCatalog([database])]));
  return (db) => catalogs.get(db);
}

function pooled(schemas) {
  const catalog = createCatalog(schemas);
  return () => catalog;
}

function recallRows(set, split) {
  const schemas = schemasOf(set);
  const questions = questionsOf(set, split);
  const variants = {
    pooled: pooled(schemas),
    'pooled, no comments': pooled(withoutComments(schemas)),
    'own database': byDatabase(schemas),
  };
  return Object.entries(variants).map(([variant, catalogOf]) => {
    const weak = questions.filter(({ db, question }) => catalogOf(db).isWeakMatch(question));
    const figures = [
      recall(catalogOf, questions, 5),
      recall(catalogOf, questions, 15),
      (100 * weak.length) / questions.length,
    ];
    return [set, variant, ...figures.map((figure) => figure.toFixed(1))];
  });
}

/** Each in a new process, so that the build and the first call are cold. */
function speedRow(set, layout, split) {
  const script = join(import.meta.dirname, 'speed.js');
  const figures = JSON.parse(execFileSync(process.execPath, ['--expose-gc', script, set, layout, split]));
  return [set, layout, ...figures.map((figure) => figure.toFixed(1))];
}

export function benchNl2sql(split = 'dev') {
  if (isAbsent) return console.warn('Skipped table recommendation: ../shared/nl2sql is absent.');
  table(
    `Table recall on ${split}, in percent`,
    ['Data', 'Catalog', 'Recall@5', 'Recall@15', 'Weak matches'],
    SETS.flatMap((set) => recallRows(set, split)),
  );
  table(
    'A catalog of 10,000 tables, times in ms',
    ['Data', 'Databases', 'Build', 'Heap, MB', 'First call', 'p50', 'p99', '10,000 characters'],
    SETS.flatMap((set) => ['many', 'one'].map((layout) => speedRow(set, layout, split))),
  );
}

if (import.meta.main) benchNl2sql(process.argv[2]);
