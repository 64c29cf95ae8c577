import { readFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test } from 'vitest';
import { openSqliteFile, openSqliteScript } from '../../src/nl2sql/engines/sqlite.ts';
import { openNl2sql } from '../../src/nl2sql/service/service.ts';
import { pipelineSettings } from '../../src/nl2sql/service/settings.ts';
import { completed } from '../support/nl2sql.ts';
import { later, scratchFile, serve } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, mockUpstream } from '../support/relay.ts';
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

describe('a live database by itself', () => {
  const SCRIPT = `
    create table t (a); create virtual table docs using fts5(body); create virtual table boxes using rtree(id, x0, x1);
    create view tidy as select optimize(docs) from docs`;
  function open() {
    const live = openSqliteFile('shop', create(SCRIPT));
    later(() => live.close());
    return live;
  }

  test.each([
    ['DELETE FROM t', 'not a read-only query'],
    ['WITH x AS (SELECT 1) INSERT INTO t SELECT * FROM x', 'not a read-only query'],
    ['PRAGMA case_sensitive_like = 1', 'not a read-only query'],
    ['VACUUM', 'not a read-only query'],
    ['SELECT a FROM t; DELETE FROM t', 'more than one statement'],
    ["SELECT '名称🌊' FROM t; /* */ -- x\nDROP TABLE t", 'more than one statement'],
    ['SELECT a FROM t;\u3000', 'more than one statement'],
    ['SELECT "nope" FROM t', 'no such column'],
    ['SELECT OPTIMIZE(docs) FROM docs', 'not a read-only query'],
    ['SELECT * FROM tidy', 'not a read-only query'],
    ['SELECT count(*) FROM Pragma_Optimize', 'not a read-only query'],
  ])('refuses %j', async (sql, problem) => {
    const live = open();
    expect(await live.check(sql)).toContain(problem);
    expect(await live.rows("select 'a' like 'A'")).toEqual([[1n]]);
  });

  test.each([
    "SELECT * FROM docs WHERE docs MATCH 'x'; -- all",
    'SELECT id FROM boxes WHERE x0 > 1;;',
    'SELECT value FROM t, json_each(t.a)',
  ])('accepts %j', async (sql) => {
    expect(await open().check(sql)).toBeUndefined();
  });

  test('cannot write', async () => {
    await expect(open().rows('insert into t values (1)')).rejects.toThrow('readonly');
    await expect(openSqliteScript('shop', SCRIPT).rows('insert into t values (1)')).rejects.toThrow('readonly');
  });
});

test('a file that is both a catalog and the store serves as both, across a restart', async () => {
  const file = create("create table orders (id); insert into orders values ('kept')");
  const mock = await mockUpstream({ script: 'SELECT id FROM orders' });
  const settings = { store: file, catalogs: [{ source: file, sampleRows: 1 }], models: { m: { url: mock.url } } };
  const runIds = [];
  for (const signal of ['SIGKILL', 'SIGTERM', 'SIGTERM']) {
    const relay = await serve(settings);
    const { client, send } = callerOf(relay.url);
    // If the relay had lost its locks, this other process would delete the write-ahead log as it closes.
    runSqlite(file, 'select * from orders');
    const response = await send('POST', '/nl2sql/generate', { user_question: 'orders' });
    expect(await response.text()).toContain(completed('generate_process'));
    expect(mock.requests.at(-1).body.messages[0].content).toContain("Example row: 'kept'");
    runIds.push(response.headers.get('x-run-id'));
    for (const id of runIds)
      expect(await client.run(id)).toMatchObject({ status: 'completed', answer: { text: 'SELECT id FROM orders' } });
    await relay.kill(signal);
  }
  using connection = new DatabaseSync(file);
  expect(connection.prepare('pragma integrity_check').get()).toEqual({ integrity_check: 'ok' });
});

test('with no catalogs there is no pipeline', async () => {
  expect((await openNl2sql([], pipelineSettings.parse({}))).pipelines.size).toBe(0);
});
