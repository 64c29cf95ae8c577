import { expect, test } from 'vitest';
import { NL2SQLClient } from '../../src/nl2sql/client/index.ts';
import { isAbsent, read } from '../support/nl2sql-data.js';
import { startRelay } from '../support/relay.ts';

export async function serveCatalog(...catalogs) {
  let reply;
  const { url, mock } = await startRelay({ replies: () => ({ script: [reply] }) }, { catalogs });
  return async (userQuestion, sql = 'SELECT 1') => {
    reply = sql;
    const result = await new NL2SQLClient({ baseUrl: url }).generateSql({ userQuestion, verbose: true });
    return { ...result, prompt: mock.requests.at(-1)?.body.messages[0].content };
  };
}

/** What a live catalog must do. `create` runs a script in a new database, and `chinook` adapts that one's. */
export function testLiveCatalog(create, chinook = (script) => script) {
  const SCRIPT = `
    create table "order" (id integer primary key, "the ""note""" text);
    create table lines (order_id integer references "order", n integer, primary key (order_id, n));
    create view slow as with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) as top from n;
    insert into "order" values (1, 'it''s private'), (2, 'so is this');`;

  test('describes columns and keys, and sends rows only when told to', async () => {
    const source = await create(SCRIPT);
    const { prompt } = await (await serveCatalog({ source }))('order lines and slow');
    expect(prompt).toMatch(
      /"order_id" integer REFERENCES "order" \("id"\),\n {2}"n" integer,\n {2}PRIMARY KEY \("order_id", "n"\)/i,
    );
    expect(prompt).toMatch(/"the ""note""" text/i);
    expect(prompt).not.toContain('private');
    const sampled = await (await serveCatalog({ source, sampleRows: 1 }))('order lines and slow');
    expect(sampled.prompt.match(/Example row.*/g)).toEqual([expect.stringMatching(/1'?, 'it''s private'$/)]);
  });

  test('prepares the SQL, and never runs it', async () => {
    const ask = await serveCatalog({ source: await create(SCRIPT) });
    expect(await ask('lines', 'SELECT nope FROM lines')).toMatchObject({
      success: false,
      error: expect.stringContaining('nope'),
    });
    expect(await ask('lines', 'DELETE FROM lines')).toMatchObject({ success: false });
    // This one would never end.
    for (const _ of [1, 2]) expect(await ask('lines', 'SELECT top FROM slow;')).toMatchObject({ success: true });
  });

  test.skipIf(isAbsent)('answers about Chinook, in English and in Chinese', async () => {
    const ask = await serveCatalog({ source: await create(chinook(read('chinook.sql'))) });
    const sql = 'SELECT r."Name", count(*) FROM "Artist" r JOIN "Album" a ON a."ArtistId" = r."ArtistId" GROUP BY 1';
    const english = await ask('Which artist has the most albums?', sql);
    expect(english).toMatchObject({ success: true, sql });
    expect(
      english.nodes[0].notes
        .slice(0, 2)
        .map((name) => name.split('.')[1])
        .sort(),
    ).toEqual(['Album', 'Artist']);
    expect(english.prompt).not.toContain('AC/DC');
    const chinese = await ask('哪位歌手的专辑最多？', sql);
    expect([chinese.success, chinese.prompt.match(/CREATE TABLE/g).length]).toEqual([true, 11]);
  });
}
