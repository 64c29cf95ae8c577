import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test } from 'vitest';
import { answerOf } from '../../src/core/answer.ts';
import { openStore } from '../../src/store/store.ts';
import { later, scratchFile, until } from '../support/processes.js';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';
import { runSqlite } from '../support/sqlite.js';
import { seededRandom } from '../support/streams.ts';
import { testDamage } from './damage-contract.ts';
import { testRuns } from './runs-contract.ts';
import { testSessionUpkeep } from './session-upkeep-contract.ts';
import { testSessions } from './sessions-contract.ts';
import { testStore } from './store-contract.ts';
import { testUnlisted } from './unlisted-contract.ts';
import { testUpgrade } from './upgrade-contract.ts';
import { testUsage } from './usage-contract.ts';

cleanUpAfterEach();

const newFile = () => scratchFile('relay.db');
const filesOf = (path) => readdirSync(dirname(path)).map((name) => join(dirname(path), name));

// Closing a file drops all of a process's locks on it, and SQLite's threads keep theirs on the `-shm` file.
const dump = (path) => [path, `${path}-wal`].map((file) => readFileSync(file, 'latin1')).join('');

describe('store', () => testStore(newFile));
describe('upgrades', () =>
  testUpgrade((script) => {
    const path = newFile();
    runSqlite(path, `pragma page_size = 1024; ${script}`);
    return path;
  }));
describe('runs', () => testRuns(newFile));
describe('sessions', () => testSessions(newFile, dump));
describe('unlisted runs', () => testUnlisted(newFile, dump));
describe('upkeep of sessions', () => testSessionUpkeep(newFile, dump, runSqlite));
describe('usage', () => testUsage(newFile, runSqlite));
describe('damage', () => testDamage(newFile, runSqlite));

test('no deleted text is left in the file, however its rows were moved about', async () => {
  const location = newFile();
  const { leases, runs, logs, sessions, usage, close } = await openStore(location);
  later(close);
  await leases.take('i', 60_000);
  const random = seededRandom(5);
  const ids = Array.from({ length: 200 }, (_, at) => `s${at}`);
  const textOf = (id) => `<${id} secret>`.repeat(1 + random(12));
  const limits = { maxRuns: 999, maxRunsPerUser: 999 };
  for (const id of ids) {
    const run = { id, userId: 'u', sessionId: id, instanceId: 'i', model: 'm', system: [] };
    await runs.admit({ ...run, input: [textOf(id)], title: textOf(id) }, limits);
  }
  const shuffled = () =>
    ids
      .map((id) => [random(1e9), id])
      .sort()
      .map(([, id]) => id);
  for (const [at, runId] of shuffled().entries()) {
    const endings = [
      {
        runId,
        status: 'completed',
        lastSeq: 1,
        answer: answerOf([{ type: 'text', text: textOf(runId) }]),
        error: null,
      },
    ];
    await runs.commit({
      instanceId: 'i',
      batch: at + 1,
      leaseMs: 60_000,
      slices: [{ runId, firstSeq: 1, events: [textOf(runId)] }],
      endings,
    });
    if (random(20) === 0) await logs.compact('i', at - 5);
    if (random(20) === 0) await usage.countSome();
    if (random(5) === 0) await sessions.rename('u', runId, textOf(runId));
  }
  for (const id of shuffled().slice(0, 150)) {
    await sessions.delete('u', id);
    expect(dump(location).includes(`<${id} secret>`), id).toBe(false);
  }
});

test('a deletion during a backup does not wait for it, and is scrubbed after it', async () => {
  const store = newFile();
  const { client } = await startRelay({}, { store });
  await client.ask('my secret', { sessionId: 's' }).answer();
  const backup = new DatabaseSync(store);
  backup.exec('begin; select * from tw_runs');
  await client.deleteSession('s');
  const isHeld = () => readFileSync(`${store}-wal`).includes('my secret');
  expect(isHeld()).toBe(true);
  backup.close();
  await until(() => !isHeld(), 'the log to be emptied');
});

test('only their owner can read its files', async () => {
  const store = scratchFile('relay.db', '');
  await (await startRelay({}, { store })).client.ask('q').answer();
  expect(filesOf(store).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test('a store of a later release, or another kind of file, is refused and left as it is', async () => {
  const newer = newFile();
  runSqlite(newer, 'create table tw_schema (version integer); insert into tw_schema values (99)');
  await expect(openStore(newer)).rejects.toThrow(/format version 99.*Upgrade tokenwire/);
  const notes = scratchFile('notes.txt', 'Not a database. '.repeat(20));
  await expect(openStore(notes)).rejects.toThrow('file is not a database');
  expect(readFileSync(notes, 'utf8')).toBe('Not a database. '.repeat(20));
});
