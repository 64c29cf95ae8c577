import { copyFileSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { openSqlite } from '../../src/store/sqlite.ts';
import { RESTART_PAGES } from '../../src/store/sqlite-upkeep.ts';
import { later, runToEnd, scratchFile, until } from '../support/processes.js';
import { cleanUpAfterEach, errorOf, numbered, readUpTo, STALL, startRelay } from '../support/relay.ts';
import { runSqlite } from '../support/sqlite.js';
import { failureOf } from '../support/streams.ts';

cleanUpAfterEach();

const newFile = () => scratchFile('relay.db');
const titlesOf = async ({ client }) => (await client.sessions()).sessions.map(({ title }) => title);

async function openBackend(path) {
  const backend = await openSqlite(path);
  later(backend.close);
  return { ...backend, execute: (text) => sql.raw(text).execute(backend.db) };
}

test('every commit is synced', async () => {
  const { execute } = await openBackend(newFile());
  const FULL = 2;
  expect((await execute('pragma synchronous')).rows).toEqual([{ synchronous: FULL }]);
});

test('a failure is a StoreError that tells a full disk, and rolls its transaction back', async () => {
  const { execute, exclusively } = await openBackend(newFile());
  await execute('create table t (x)');
  await execute('pragma max_page_count = 20');
  const insert = (db, bytes) => sql`insert into t values (zeroblob(${bytes}))`.execute(db);
  const filling = exclusively(['runs'], (db) => insert(db, 1).then(() => insert(db, 1e6)));
  await expect(filling).rejects.toMatchObject({ name: 'StoreError', isFull: true });
  const throwing = exclusively(['runs'], (db) => insert(db, 1).then(() => Promise.reject(new RangeError())));
  await expect(throwing).rejects.toThrow(RangeError);
  await expect(execute('select y from t')).rejects.toMatchObject({ name: 'StoreError', isFull: false });
  expect((await execute('select * from t')).rows).toEqual([]);
});

test('the write-ahead log is copied into the file, and starts over', async () => {
  const path = newFile();
  const { execute } = await openBackend(path);
  await execute("create table t as select 'checkpointed' || '!' as x");
  await until(() => statSync(path).size > 1024, 'a checkpoint');
  await execute(`insert into t values (zeroblob(${RESTART_PAGES * 1024}))`);
  let size = 0;
  // Once it has started over, a commit no longer makes it longer.
  for (let last = -1; size !== last; size = statSync(`${path}-wal`).size) {
    last = size;
    await execute("insert into t values ('more')");
    expect(size).toBeLessThan(6 * RESTART_PAGES * 1024);
  }
  expect(statSync(path).size).toBeGreaterThan(RESTART_PAGES * 1024);
});

test("another process's write lock holds up writes, and nothing else", async () => {
  const store = newFile();
  const { client, send } = await startRelay({ script: 'ok' }, { store, limits: { leaseMs: 3000 } });
  await client.ask('q', { sessionId: 's' }).answer();
  using other = new DatabaseSync(store, { timeout: 5000 });
  other.exec('begin immediate');
  const waiting = client.ask('q').answer();
  await until(async () => (await send('GET', '/readyz')).status === 503, 'readiness to fail');
  expect([(await send('GET', '/healthz')).status, (await client.history('s')).messages.length]).toEqual([200, 2]);
  other.exec('commit');
  expect((await waiting).text).toBe('ok');
});

test.each([
  ['is deleted', (path) => rmSync(path), []],
  ['loses its write-ahead log', (path) => rmSync(`${path}-wal`), ['second', 'first']],
  ['is replaced', (path) => renameSync(`${path}.copy`, path), ['first']],
])('when the file %s, nothing more is confirmed, and a restart finds it sound', async (_, harm, titles) => {
  const store = newFile();
  const first = await startRelay({ script: 'ok' }, { store });
  await first.client.ask('first').answer();
  runSqlite(store, `vacuum into '${store}.copy'`);
  await first.client.ask('second').answer();
  harm(store);
  await until(async () => (await first.send('GET', '/readyz')).status === 503, 'readiness to fail');
  expect(await errorOf(first.post({ input: 'third' }))).toMatchObject({ status: 503, code: 'store_unavailable' });
  expect(first.logs.join()).toContain('deleted, moved or replaced');
  await first.relay.close();
  expect(await titlesOf(await startRelay(first.mock, { store }))).toEqual(titles);
});

test('the very first write after a deletion is refused, and leaves no write-ahead log to corrupt a replacement', async () => {
  const path = newFile();
  const { execute } = await openBackend(path);
  rmSync(path);
  await expect(execute('create table t (x)')).rejects.toThrow('deleted, moved or replaced');
  expect(statSync(`${path}-wal`).size).toBe(0);
});

test.each(['"word 0词', '"word 150词', '"type":"finish"'])(
  'a wiped page at %s ends a replay in an error',
  async (mark) => {
    const store = newFile();
    const first = await startRelay({ script: numbered(300).map((text) => `word ${text}`) }, { store });
    await first.client.ask('q').answer();
    await first.relay.close();
    const file = readFileSync(store);
    const page = Math.floor(file.indexOf(mark === '"type":"finish"' ? mark : `"type":"text","text":${mark}`) / 1024);
    writeFileSync(store, file.fill(0, page * 1024, (page + 1) * 1024));
    const { client, logs } = await startRelay(first.mock, { store });
    expect((await failureOf(client.attach(first.finished[0].id).answer())).message).toContain('log is lost');
    expect(logs.join()).toContain('Cannot read the log');
  },
);

test('a backup of a live store restores its answers, and ends the runs that were under way', async () => {
  const [store, backup, restored] = [newFile(), newFile(), newFile()];
  const options = { limits: { leaseMs: 1000 } };
  const live = await startRelay({ replies: [{ script: 'whole' }, STALL, {}] }, { store, ...options });
  await live.client.ask('first', { sessionId: 's' }).answer();
  const { runId } = await readUpTo(live.client.ask('second', { sessionId: 's' }), 'two');
  runSqlite(store, `vacuum into '${backup}'`);
  copyFileSync(backup, restored);

  const { client } = await startRelay(live.mock, { store: restored, ...options });
  const failure = await failureOf(client.attach(runId).answer());
  expect(failure).toMatchObject({ code: 'interrupted', partial: { text: 'one two ' } });
  await client.ask('third', { sessionId: 's' }).answer();
  const prompt = live.mock.requests[2].body.messages.map(({ content }) => content);
  expect(prompt).toEqual(['first', 'whole', 'second', 'one two ', 'third']);
});

test.each(['module', 'commonjs'])('its threads start under node -e as %s, and let the process end', async (type) => {
  const module = JSON.stringify(new URL('../../src/store/store.ts', import.meta.url));
  const script = `import(${module}).then(async ({ openStore }) => {
    const store = await openStore(process.argv[1]);
    console.log(await store.sessions.list('u', 1));
    await store.close();
  })`;
  const ran = await runToEnd(process.execPath, [`--input-type=${type}`, '-e', script, newFile()]);
  expect(ran).toEqual({ code: 0, out: '[]\n', err: '' });
});
