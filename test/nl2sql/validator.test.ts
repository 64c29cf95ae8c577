import { describe, expect, test } from 'vitest';
import { validateSql } from '../../src/nl2sql/engines/validator.ts';
import { extract, extractLate } from '../../src/nl2sql/service/sql/reply.ts';
import { isAbsent, questionsOf } from '../support/nl2sql-data.js';

const problemOf = async (sql, dialect?) => (await validateSql(sql, dialect)).problem;

describe.each([undefined, 'sqlite', 'postgresql'])('in the dialect %s', (dialect) => {
  test.each([
    'SELECT 1',
    'SELECT a FROM sales.orders',
    'SELECT t.sleep FROM t; --全部',
    'WITH benchmark(v) AS (SELECT 1) SELECT * FROM benchmark',
    '-- a note\nselect 名称 from 城市 order by 人口 desc limit 1; ',
    "SELECT 'a; DROP TABLE t', \"update\", replace(a, 'x', 'y') FROM deleted_rows",
    "SELECT 'nextval(1)', sleep_hours FROM t -- pg_sleep(1)",
    'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT sum(i) OVER () FROM n',
  ])('accepts %j', async (sql) => {
    expect(await problemOf(sql, dialect)).toBeUndefined();
  });

  test.each(
    [
      'INSERT INTO t SELECT 1',
      'UPDATE t SET a = 1 RETURNING *',
      'DELETE FROM t',
      'DROP TABLE t',
      'CREATE TABLE u AS SELECT 1',
      'PRAGMA writable_schema = 1',
      "ATTACH 'x' AS x",
      'EXPLAIN ANALYZE DELETE FROM t',
      "COPY (SELECT 1) TO 'x'",
      'SELECT 1; DELETE FROM t',
      'SELECT 1; /* */ SELECT 2',
      'SELECT 1 --\n; DELETE FROM t',
      'SELECT 1\0; DELETE FROM t',
      'WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone',
      'WITH a AS (WITH b AS (UPDATE t SET x = 1 RETURNING x) SELECT * FROM b) SELECT 1',
      'WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a',
      'SELECT * INTO u FROM t',
      'SELECT * FROM (SELECT * FROM t FOR UPDATE) x',
      "SELECT nextval('s')",
      'SELECT "pg_terminate_backend" /* */ (1)',
      "SELECT * FROM query_to_xml('delete from t', true, true, '')",
      "SELECT load_extension('x')",
      "SELECT 1 -- \r'\n, load_extension('x') -- '",
      'SELECT * FROM t WHERE',
      'SELECT * FROM t WHERE id = $1',
      'SELECT id，name FROM t',
      'SELECT (1).pg_sleep',
      '-- only a note',
      '',
      `SELECT ${'('.repeat(40_000)}1${')'.repeat(40_000)}`,
      `SELECT '${'x'.repeat(100_000)}'`,
    ].map((sql) => [sql.slice(0, 90), sql]),
  )('refuses %j', async (_, sql) => {
    expect(await problemOf(sql, dialect)).toEqual(expect.any(String));
  });

  test.skipIf(isAbsent)("accepts 99% of Spider's gold queries", async () => {
    const queries = questionsOf('spider', 'dev').map(({ sql }) => sql);
    const problems = await Promise.all(queries.map((sql) => problemOf(sql, dialect)));
    expect(problems.filter((problem) => problem === undefined).length / queries.length).toBeGreaterThanOrEqual(0.99);
  });
});

test.each([
  'SELECT $$; DELETE FROM t; --$$',
  "SELECT '\\''; DELETE FROM t; -- '",
  'SELECT 1 /* /* */ ; DELETE FROM t; -- */',
  "SELECT 1 /*! INTO OUTFILE 'x' */",
])('with no dialect, refuses what some database would run as more: %j', async (sql) => {
  expect(await problemOf(sql)).toMatch(/some databases/);
});

test("each dialect accepts its own syntax and not the other's, and no dialect accepts both", async () => {
  const verdicts = async (sql) =>
    Promise.all(
      ['sqlite', 'postgresql', undefined].map(async (dialect) => (await problemOf(sql, dialect)) === undefined),
    );
  expect(await verdicts('SELECT `a` FROM [t] LIMIT 1, 2')).toEqual([true, false, true]);
  expect(await verdicts("SELECT a::date FROM t WHERE b ILIKE 'x'")).toEqual([false, true, true]);
});

test.skipIf(isAbsent)('real queries come whole out of a reply with no fence', () => {
  for (const { sql } of [...questionsOf('spider', 'dev'), ...questionsOf('chase', 'dev')]) {
    const lines = sql.trim().replace(/ +(?=(?:from|where|join|order|group) )/gi, '\n');
    const reply = `The query:\n${lines}\n\nIt does what you asked.`;
    expect(extract(reply).sql || extractLate(reply)?.sql).toBe(lines);
  }
});
