import { sql } from 'kysely';
import pg from 'pg';
import { expect, test } from 'vitest';
import { openPostgres } from '../../src/store/postgres.ts';
import { query } from '../support/postgres.js';
import { later, until } from '../support/processes.js';
import { errorOf, startRelay } from '../support/relay.ts';
import { usePostgres } from './cluster.ts';

const postgres = usePostgres();
const PASS_GATE = 'pg_advisory_xact_lock(7)';
const impatient = (url) => `${url}?query_timeout=1500`;

/** Holds up every query that calls `PASS_GATE`. Returns how to let them go on. */
async function closeGate(url) {
  const client = new pg.Client(url);
  await client.connect();
  later(() => client.end());
  await client.query(`begin; select ${PASS_GATE}`);
  return () => client.query('commit');
}

test('a connection whose query timed out is not used again, since that query may still be running', async () => {
  const url = await postgres.createDatabase();
  const { db, close } = openPostgres(impatient(url));
  later(close);
  await closeGate(url);
  await expect(sql.raw(`select ${PASS_GATE}`).execute(db)).rejects.toThrow('timeout');
  expect((await sql`select 'served' as outcome`.execute(db)).rows).toEqual([{ outcome: 'served' }]);
});

test('a run whose admission commits after it was given up on ends, and frees its session and its slot', async () => {
  const url = await postgres.createDatabase();
  const options = { store: impatient(url), limits: { maxRuns: 1 } };
  const { post, client, mock, finished } = await startRelay({ script: 'again' }, options);
  await query(
    url,
    `create function wait() returns trigger language plpgsql as 'begin perform ${PASS_GATE}; return null; end';
     create constraint trigger slow_commit after insert on tw_runs initially deferred
       for each row execute function wait()`,
  );
  const openGate = await closeGate(url);
  expect(await errorOf(post({ input: 'q', session_id: 's' }))).toMatchObject({ status: 503 });
  const waiters = () => query(url, "select from pg_locks where locktype = 'advisory' and not granted");
  await until(async () => (await waiters()).length > 1, 'the relay to ask what became of the commit');
  await openGate();

  const { id } = await until(() => finished[0], 'the run to end');
  expect(await client.run(id)).toMatchObject({
    status: 'interrupted',
    error: { message: 'The store failed while the run was starting' },
  });
  expect(mock.requests).toEqual([]);
  expect((await client.ask('q', { sessionId: 's' }).answer()).text).toBe('again');
});
