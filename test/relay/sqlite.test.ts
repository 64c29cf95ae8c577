import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { scratchFile } from '../support/processes.js';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';
import { testRuns } from './runs-contract.ts';
import { testSessions } from './sessions-contract.ts';
import { testStore } from './store-contract.ts';

cleanUpAfterEach();

const newFile = () => scratchFile('relay.db');
const filesOf = (path) => readdirSync(dirname(path)).map((name) => join(dirname(path), name));

describe('store', () => testStore(newFile));
describe('runs', () => testRuns(newFile));
describe('sessions', () =>
  testSessions(newFile, (path) =>
    filesOf(path)
      .map((file) => readFileSync(file, 'latin1'))
      .join(''),
  ));

test('only their owner can read its files', async () => {
  const store = newFile();
  await (await startRelay({}, { store })).client.ask('q').answer();
  expect(filesOf(store).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test('a store of a later release, or another kind of file, is refused and left as it is', async () => {
  const later = newFile();
  new Sqlite(later).exec('create table tw_schema (version integer); insert into tw_schema values (99)').close();
  await expect(openStore(later)).rejects.toThrow(/format version 99.*Upgrade tokenwire/);
  const notes = scratchFile('notes.txt', 'Not a database. '.repeat(20));
  await expect(openStore(notes)).rejects.toThrow('file is not a database');
  expect(readFileSync(notes, 'utf8')).toBe('Not a database. '.repeat(20));
});
