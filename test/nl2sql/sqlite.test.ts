import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratchFile } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';
import { runSqlite } from '../support/sqlite.js';
import { serveCatalog, testLiveCatalog } from './live-contract.ts';

cleanUpAfterEach();

function create(script) {
  const path = scratchFile('shop.db');
  runSqlite(path, `begin; ${script}; commit`);
  return path;
}

testLiveCatalog(create);

test('a JSON catalog in the same scope does not stand in for the live check', async () => {
  const json = {
    source: [
      { db: 'crm', tables: ['order_notes', 'order', 'der'].map((name) => ({ name, columns: [{ name: 'text' }] })) },
    ],
  };
  const ask = await serveCatalog({ source: create('create table orders (id)') }, json);
  const queries = [
    'SELECT x FROM nowhere',
    'SELECT x FROM orders',
    'SELECT id FROM orders',
    'SELECT text FROM order_notes',
  ];
  const verdicts = [];
  for (const sql of queries) verdicts.push((await ask('orders and order notes', sql)).success);
  expect(verdicts).toEqual([false, false, true, true]);
});

test("reads the comments in a table's definition, skips what cannot be queried, and leaves the file as it was", async () => {
  const source = create(`
    create table t_01 ( -- 客户
      [a b] text default '--', -- 名称
      -- 上一行
      c text default '-- no',
      d numeric(1, 2), e int /* 末列 */
    );
    create virtual table docs using fts5(body);
    create view broken as select * from gone`);
  const before = readFileSync(source);
  const { prompt } = await (await serveCatalog({ source }))('anything');
  expect(prompt).toContain(
    'CREATE TABLE "t_01" ( -- 客户\n  "a b" TEXT, -- 名称\n  "c" TEXT, -- 上一行\n  "d" numeric(1, 2),\n  "e" INT, -- 末列\n',
  );
  expect(prompt.match(/(?<=CREATE TABLE ")\w+/g)).toEqual(['docs', 't_01']);
  expect(readFileSync(source)).toEqual(before);
});
