import { expect, test } from 'vitest';
import { extractSql, inlineSql, SqlExtractor } from '../../src/pipeline/sql/extractor.ts';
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
  [`${fenced(SQL)}\nOr else:\n${fenced('SELECT 2')}`, SQL],
  [`Here's the query:\n\n${SQL}\n\nThis returns what you asked for`, SQL],
  [`${SQL}\nIt's a simple filter.`, SQL],
  [`${SQL}\n\n该查询返回两列`, SQL],
  [`${SQL}; 这条语句返回两列。`, `${SQL};`],
  [`${SQL};\nWith an index, it is quick.`, `${SQL};`],
  [`${SQL}\n\n**Explanation**\n- a is a`, SQL],
  [`${SQL}\n\nOn SQLite, quote the names.`, SQL],
  [`${SQL}\n\`\`\``, SQL],
  ...[
    'select 名称\nfrom 城市\n\norder by 人口',
    'Select name from t\n\nWhere x is not null\nOrder by 1',
    'SELECT\n* FROM t',
    'SELECT a,\n\n名称\nFROM t',
    'WITH x AS (\n\nSELECT 1\n\n)\n\nSELECT * FROM x',
    'WITH\n  x AS (SELECT 1)\nSELECT 2',
    '(SELECT 1) UNION (SELECT 2)',
    "-- it's a note.\nSELECT 1 /* a; 'b' */ -- 说明：好。",
    "SELECT '```', '##开始执行<x>##', 'a;\nIt is text.' FROM `t;`",
    'SELECT a - 1 / 2 ~ 3 FROM t',
    // These are for the validator to refuse, and must not be trimmed into something that passes.
    'SELECT 1; DROP TABLE t',
    'SELECT 1;\n-- next\ndelete from t',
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
    expect(extractor.doubtAbout(sql)).toBeUndefined();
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
  ['**SQL:** `SELECT * FROM t`.', 'SELECT * FROM t'],
  ['`select 1`', 'select 1'],
  ['查询：SELECT a\nFROM t;\n它很快。', 'SELECT a\nFROM t;'],
  ['I cannot. You might try `SELECT * FROM sqlite_master` yourself.', ''],
])('finds SQL within a line: %j', (reply, sql) => {
  expect([extractSql(reply), inlineSql(reply)]).toEqual(['', sql]);
});

test.each([
  [`SELECT * FROM draft\n\nThat is wrong, so:\n${fenced(SQL)}`, /more than one query/],
  [`${fenced('SELECT * FROM draft')}\nNo.</think>${fenced(SQL)}`, /thinkTags/],
])('doubts a draft: %j', (reply, doubt) => {
  const extractor = new SqlExtractor();
  expect(extractor.doubtAbout(extractor.add(reply) + extractor.end())).toMatch(doubt);
});
