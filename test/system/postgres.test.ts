import { describe } from 'vitest';
import { testDamage } from '../relay/damage-contract.ts';
import { testRuns } from '../relay/runs-contract.ts';
import { testSessionUpkeep } from '../relay/session-upkeep-contract.ts';
import { testSessions } from '../relay/sessions-contract.ts';
import { testStore } from '../relay/store-contract.ts';
import { testUnlisted } from '../relay/unlisted-contract.ts';
import { testUpgrade } from '../relay/upgrade-contract.ts';
import { testUsage } from '../relay/usage-contract.ts';
import { query } from '../support/postgres.js';
import { usePostgres } from './cluster.ts';

const postgres = usePostgres();
const newDatabase = () => postgres.createDatabase();

async function dump(url) {
  const tables = await query(url, "select tablename from pg_tables where schemaname = 'public'");
  return JSON.stringify(await Promise.all(tables.map(({ tablename }) => query(url, `select * from ${tablename}`))));
}

describe('store', () => testStore(newDatabase));
describe('upgrades', () =>
  testUpgrade(async (script) => {
    const url = await newDatabase();
    await query(url, script.replaceAll('padding blob default (zeroblob(1024)),', ''));
    return url;
  }));
describe('runs', () => testRuns(newDatabase));
describe('sessions', () => testSessions(newDatabase, dump));
describe('unlisted runs', () => testUnlisted(newDatabase, dump));
describe('upkeep of sessions', () => testSessionUpkeep(newDatabase, dump, query));
describe('usage', () => testUsage(newDatabase, query));
describe('damage', () => testDamage(newDatabase, query));
