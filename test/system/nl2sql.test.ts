import { expect, test } from 'vitest';
import { serveCatalog, testLiveCatalog } from '../nl2sql/live-contract.ts';
import { query } from '../support/postgres.js';
import { usePostgres } from './cluster.ts';

const postgres = usePostgres();

async function create(script) {
  const url = await postgres.createDatabase();
  await query(url, script);
  return url;
}

/** PostgreSQL quotes and types differently, and needs a table before a key can refer to it. */
function fromSqlite(script) {
  const keys = [];
  const tables = script.match(/^CREATE TABLE [^;]+;/gm).map((definition) =>
    definition.replace(/,\s*(FOREIGN KEY [^,]+?NO ACTION ON UPDATE NO ACTION)/g, (_, key) => {
      keys.push(`ALTER TABLE ${/\[\w+]/.exec(definition)} ADD ${key};`);
      return '';
    }),
  );
  const rows = script.slice(script.indexOf('INSERT INTO'));
  const words = { NVARCHAR: 'VARCHAR', DATETIME: 'TIMESTAMP' };
  return [...tables, rows, ...keys]
    .join('\n')
    .replace(/'[^']*'|\[(\w+)]|NVARCHAR|DATETIME/g, (found, name) => (name ? `"${name}"` : (words[found] ?? found)));
}

testLiveCatalog(create, fromSqlite);

test('reads comments and schemas, and only what its role may read', async () => {
  const url = await create(`
    create schema sales; create table sales.deals (id int primary key, margin int); comment on table sales.deals is '交易';
    comment on column sales.deals.id is '编号';
    create table salaries (id int primary key);
    create type mood as enum ('好', 'bad');
    create table notes (mood mood, deal int references sales.deals, salary int references salaries);
    create role analyst login; grant usage on schema sales to analyst;
    grant select (id) on sales.deals to analyst; grant select on notes to analyst`);
  const ask = await serveCatalog({ source: url.replace('postgres@', 'analyst@') });
  const { prompt, success } = await ask('交易 notes salaries', 'SELECT id FROM sales.deals');
  expect(success).toBe(true);
  expect(prompt).toContain('CREATE TABLE "sales"."deals" ( -- 交易\n  "id" integer, -- 编号\n');
  expect(prompt).toContain('"deal" integer REFERENCES "sales"."deals" ("id")');
  expect(prompt).toContain(`"mood" enum('好', 'bad')`);
  expect(prompt).not.toMatch(/margin|salaries/);
});

test('refuses a function that may write, and survives a restart of the database', async () => {
  const source = await create(
    "create table t (a int); create function wipe() returns int language sql as 'delete from t returning 1'; create function purge(t) returns int language sql as 'delete from t returning 1'; create schema hr; create function hr.abs(text) returns int language sql as 'select 1'",
  );
  const ask = await serveCatalog({ source });
  expect((await ask('t', 'SELECT wipe()')).error).toMatch(/wipe, which is volatile/);
  expect((await ask('t', 'SELECT t.purge FROM t')).error).toMatch(/purge, which is volatile/);
  expect((await ask('t', 'SELECT hr.abs(t.a::text) FROM t')).error).toMatch(/abs, which is volatile/);
  expect((await ask('t', 'SELECT abs(t.a) FROM t')).success).toBe(true);
  await postgres.stop('SIGINT');
  expect(await ask('t', 'SELECT * FROM t')).toMatchObject({
    success: false,
    error: expect.stringMatching(/database cannot be reached/),
  });
  await postgres.start();
  expect(await ask('t', 'SELECT * FROM t ORDER BY random()')).toMatchObject({ success: true });
});
