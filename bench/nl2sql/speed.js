// Usage: node --expose-gc speed.js <set> <many|one> <split>. Prints one row of figures as JSON.
import { createCatalog } from '../../dist/nl2sql/catalog/catalog.js';
import { questionsOf, schemasOf } from '../../test/support/nl2sql-data.js';
import { percentile } from '../report.js';

const TABLES = 10_000;
const [set, layout, split] = process.argv.slice(2);

function copies(schemas) {
  const databases = [];
  for (let room = TABLES; room > 0; room -= databases.at(-1).tables.length) {
    const { db, tables } = schemas[databases.length % schemas.length];
    databases.push({ db: `${db}_${databases.length}`, tables: tables.slice(0, room) });
  }
  return databases;
}

function merged(databases) {
  const tables = databases.flatMap(({ tables }, at) =>
    tables.map((table) => ({
      ...table,
      name: `${table.name}_${at}`,
      foreignKeys: table.foreignKeys.map((key) => ({ ...key, refTable: `${key.refTable}_${at}` })),
    })),
  );
  return [{ db: 'warehouse', tables }];
}

function timed(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

function heapMegabytes() {
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

const many = copies(schemasOf(set));
const databases = layout === 'one' ? merged(many) : many;
const questions = questionsOf(set, split).map(({ question }) => question);
const longest = questions.join(' ').slice(0, 10_000);

let catalog;
const heapBefore = heapMegabytes();
const build = timed(() => (catalog = createCatalog(databases)));
const answer = (question) => timed(() => catalog.recommend(question));
const latencies = questions.map(answer);
const heap = heapMegabytes() - heapBefore;
const long = percentile(Array(9).fill(longest).map(answer), 0.5);
console.log(JSON.stringify([build, heap, latencies[0], percentile(latencies, 0.5), percentile(latencies, 0.99), long]));
