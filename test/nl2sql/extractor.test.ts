import { expect, test } from 'vitest';
import { SqlExtractor } from '../../src/nl2sql/service/sql/extractor.ts';
import { doubtAbout, extract, extractLate } from '../../src/nl2sql/service/sql/reply.ts';
import { seededRandom, split } from '../support/streams.ts';

const SQL = "SELECT a, b\nFROM t\nWHERE c = '甲'";
const fenced = (sql, language = 'sql') => `\`\`\`${language}\n${sql}\n\`\`\``;

const CASES = [
  [SQL, SQL],
  [`\n\n  ${SQL};\n`, `${SQL};`],
  [fenced(SQL), SQL],
  [fenced(SQL, ''), SQL],
  [fenced(SQL, 'PostgreSQL'), SQL],
  [fenced(SQL).replaceAll('\n', '\r\n'), SQL.replaceAll('\n', '\r\n')],
  [`~~~sql\n${SQL}\n~~~`, SQL],
  [`\`\`\`\`sql\n${SQL}\n\`\`\`\``, SQL],
  [`\`\`\`sql\n${SQL}`, SQL],
  ['```sql SELECT 1```', 'SELECT 1'],
  ['```SELECT * FROM t```', 'SELECT * FROM t'],
  [`Here it is: ${fenced(SQL)} Enjoy.`, SQL],
  [`好的，查询如下：\n\n${fenced(SQL)}\n\n说明：它返回两列。`, SQL],
  [`With the tables given, this works.\nSelect the rows like so:\n${fenced(SQL)}`, SQL],
  [`SELECT 语句如下：\n${fenced(SQL)}`, SQL],
  [`Update: the column is c.\n---\n${fenced(SQL)}`, SQL],
  [`${fenced('orders(id)\nSELECT * FROM this_is_not_it', 'text')}\n${fenced('a | b', '')}\n${fenced(SQL)}`, SQL],
  [`${fenced(SQL)}\nIt starts with\n${fenced('SELECT a, b')}\nand you could add\n${fenced('LIMIT 1')}`, SQL],
  [`<thinking>\nMaybe\n${fenced('SELECT 2')}\n</thinking>${fenced(SQL)}`, SQL],
  [`<answer>\n${SQL}\n</answer>`, SQL],
  [fenced(SQL, 'text'), SQL],
  [fenced(SQL, 'sql title="q.sql"'), SQL],
  [`I will use a \`\`\`sql block.\n${fenced(SQL)}`, SQL],
  [`SELECT 语句如下\nWITH 子句用于汇总\n${fenced(SQL)}`, SQL],
  [`-- a note\n${SQL}`, SQL],
  ...["SELECT E'it\\'s', [it's]", 'select 名称\nfrom 城市', '-- a note\nSELECT 1'].map((sql) => [
    `${fenced(sql)}\nIt's done.`,
    sql,
  ]),
  [`Here's the query:\n\n${SQL}\n\nThis returns what you asked for`, SQL],
  [`${SQL}\nIt's a simple filter.`, SQL],
  [`${SQL}\n\n该查询返回两列`, SQL],
  [`${SQL}; 这条语句返回两列。`, `${SQL};`],
  [`${SQL};\nWith an index, it is quick.`, `${SQL};`],
  [`${SQL}\n\n**Explanation**\n- a is a`, SQL],
  [`${SQL}\n\nOn SQLite, quote the names.`, SQL],
  [`${SQL}\n\`\`\``, SQL],
  ...[
    'select 名称 from 城市\n\norder by 人口',
    'SELECT name FROM t\n\nWhere x is not null\nOrder by 1\nDesc nulls last',
    'SELECT name FROM t\nWHERE price\n> 100',
    'SELECT name FROM t\n# 只看北京\nWhere price > 100.',
    'With active as (select 1)\nSELECT count(*) FROM active',
    'INSERT INTO t\nSELECT * FROM u',
    'SELECT\n* FROM t',
    'SELECT a,\n\n名称\nFROM t',
    'WITH x AS (\n\nSELECT 1\n\n)\n\nSELECT * FROM x',
    'WITH\n  x AS (SELECT 1)\nSELECT 2',
    '(SELECT * FROM t) UNION (SELECT 2)',
    "SELECT * /* a; 'b' */ -- it's; 说明：好。\nFROM t",
    "SELECT '```', '##开始执行<x>##', 'a;\nIt is text.' FROM `t;`",
    'SELECT a, b - 1 / 2 ~ 3 < 4 FROM t',
    // These are for the validator to refuse, and must not be trimmed into something that passes.
    'SELECT * FROM t; DROP TABLE t',
    'SELECT * FROM t;\n-- next\ndelete from t',
    'SELECT * FROM t\nWHRE x = 1',
    'DELETE FROM t',
  ].flatMap((sql) => [
    [sql, sql],
    [fenced(sql), sql],
  ]),
  ['I cannot answer that from these tables.', ''],
  ['抱歉，无法回答。', ''],
  ['', ''],
];

test.each(CASES)('%j', (reply, sql) => {
  const random = seededRandom(3);
  const characters = Object.assign([...reply], { subarray: Array.prototype.slice });
  for (const sizeOfNext of [() => reply.length, () => 1, () => 1 + random(3), () => 1 + random(9)]) {
    const extractor = new SqlExtractor();
    const pieces = split(characters, sizeOfNext).map((piece) => extractor.add(piece.join('')));
    expect(pieces.join('') + extractor.end()).toBe(sql);
    expect(doubtAbout(extractor)).toBeUndefined();
  }
});

test.each([
  [
    ['```sql\n', 'SELECT', ' name', ' FROM', ' t', '\n```'],
    ['', 'SELECT', ' name', ' FROM', ' t', ''],
  ],
  [
    ['SELECT', ' *', ' FROM', ' t', '\nWHERE', ' x'],
    ['', 'SELECT *', ' FROM', ' t', '', '\nWHERE x'],
  ],
])('gives SQL as it comes: %j', (pieces, given) => {
  const extractor = new SqlExtractor();
  expect(pieces.map((piece) => extractor.add(piece))).toEqual(given);
});

test.each([
  ['The query is: SELECT * FROM t', 'SELECT * FROM t'],
  ['The query is `SELECT * FROM t`.', 'SELECT * FROM t'],
  ['**SQL:** `SELECT * FROM t`.', 'SELECT * FROM t'],
  ['<sql>SELECT * FROM t</sql>', 'SELECT * FROM t'],
  ['`select 1`', 'select 1'],
  ['查询：SELECT a\nFROM t;\n它很快。', 'SELECT a\nFROM t;'],
  ['Sure. Here:\nSelect distinct city\nFrom customers', 'Select distinct city\nFrom customers'],
  ['select 名称\nfrom 城市', 'select 名称\nfrom 城市'],
  ['I cannot. You might try `SELECT * FROM sqlite_master` yourself.', undefined],
  ['I cannot delete data. You could preview the rows with: SELECT * FROM orders', undefined],
  ['无法完成：SELECT 不能删除数据', undefined],
  ['SELECT 语句无法修改数据', undefined],
  ['Select cannot delete from tables.', undefined],
])('finds at the end what was not surely SQL: %j', (reply, sql) => {
  expect([extract(reply).sql, extractLate(reply)?.sql]).toEqual(['', sql]);
});

test.each([
  [`SELECT * FROM draft\n\nThat is wrong, so:\n${fenced(SQL)}`, /more than one query/],
  [`SELECT * FROM draft\n\nWait, that is wrong.\n\n${SQL}`, /more than one query/],
  [`${fenced('SELECT * FROM draft')}\nCorrected:\n${fenced(SQL)}`, /more than one query/],
  [`${fenced('SELECT * FROM draft')}\nNo.</think>${fenced(SQL)}`, /thinkTags/],
  ['SELECT * FROM t\n只看北京：\nWHERE city = 1', /cannot be told/],
  ['EXPLAIN\nSELECT * FROM t', /cannot be told/],
])('doubts a draft or a part: %j', (reply, doubt) => {
  expect(doubtAbout(extract(reply))).toMatch(doubt);
});

test.each(['\n', ' ', '`', ';', 'No. ', '<think>', '(;', "'"])('gets through a model that loops on %j', (piece) => {
  for (const opening of ['', 'SELECT * FROM t', '```sql\nSELECT * FROM t']) {
    const extractor = new SqlExtractor();
    let given = extractor.add(opening);
    for (let count = 0; count < 200_000 && given.length < 100_000; count += 4) given += extractor.add(piece.repeat(4));
    given += extractor.add('x') + extractor.end();
    expect(given.startsWith('SELECT * FROM t')).toBe(opening !== '');
    expect(doubtAbout(extractLate(extractor.head) ?? extractor)).toBeUndefined();
  }
});
