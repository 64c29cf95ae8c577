import pg from 'pg';
import { expect, test } from 'vitest';
import { runPostgresTool, startPostgres } from '../support/postgres.js';
import { later, scratchFile, until } from '../support/processes.js';
import { readEvents, readUpTo, STALL, startRelay, textOf } from '../support/relay.ts';
import { dictate, readAll, startRuns, USER } from '../support/runs.ts';
import { totalOf } from '../support/store.ts';
import { failureOf } from '../support/streams.ts';
import { usePostgres } from './cluster.ts';

const postgres = usePostgres();
const TAKE_RUNS_LOCK = `begin; select pg_advisory_xact_lock(${0x746f6b77}, 1)`;

async function connect(url) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  later(() => client.end());
  return client;
}

async function startWithReplica(limits?) {
  const server = await startPostgres();
  const url = await server.createDatabase();
  return { server, owner: await startRuns(url, limits), other: await startRuns(url, limits) };
}

test('after a failover to a replica that lags, the owner writes again what was lost', async () => {
  const { server, owner, other } = await startWithReplica();
  const going = await dictate(owner.relay, other.relay);
  await going.say('one ');
  const failOver = await server.replicate();
  await going.say('two ');
  const unknown = await dictate(owner.relay);
  await failOver();
  await going.say('three');
  going.finish();

  expect([await going.ended, textOf(going.seen)]).toEqual([undefined, 'one two three']);
  expect(await readAll(other.relay, going.run)).toEqual(going.seen);
  await unknown.ended;
  expect(unknown.seen.at(-1).error).toMatchObject({ code: 'interrupted', message: 'The store has lost the run' });
});

test('an owner with nothing more to write also restores a lost ending, which is counted once', async () => {
  const { server, owner, other } = await startWithReplica();
  const { run, say, finish, ended, seen } = await dictate(owner.relay);
  const failOver = await server.replicate();
  await say('all');
  finish();
  await ended;
  const total = async () => totalOf(await other.store.usage.list({}, 9));
  expect(await total()).toMatchObject({ runs: 1 });
  await failOver();
  const status = async () => (await other.relay.findRun(USER, run.id).catch(() => {}))?.status;
  await until(async () => (await status()) === 'completed', 'the ending');
  expect(await readAll(other.relay, run)).toEqual(seen);
  expect(await total()).toMatchObject({ runs: 1, completed: 1 });
});

test('when more is lost than the owner remembers, every reader and every replay ends in an error', async () => {
  const { server, owner, other } = await startWithReplica({ leaseMs: 4000 });
  const { run, say, ended } = await dictate(owner.relay, other.relay);
  const own = failureOf(readAll(owner.relay, run));
  await say('kept');
  const failOver = await server.replicate();
  for (const letter of 'abc') await say(letter.repeat(3_000_000));
  await failOver();
  expect([await own, await ended]).toMatchObject([{ code: 'interrupted' }, { code: 'interrupted' }]);
  const replay = await readAll(other.relay, run);
  expect([textOf(replay), replay.at(-1).type]).toEqual(['kept', 'error']);
});

test('an instance that freezes in the middle of a statement loses its lock to its peers', async () => {
  const store = await postgres.createDatabase();
  const { client, send } = await startRelay({ script: 'served' }, { store });
  const frozen = await connect(store);
  await frozen.query(TAKE_RUNS_LOCK);
  // The first message of a statement, and then nothing.
  frozen.connection.parse({ text: 'select 1' });
  expect((await client.ask('q').answer()).text).toBe('served');
  await until(async () => (await send('GET', '/readyz')).ok, 'readiness');
});

test("while admissions are blocked, /readyz says so unasked, and another program's session is left alone", async () => {
  const store = await postgres.createDatabase();
  const { send } = await startRelay({}, { store });
  const [holder, operator] = [await connect(store), await connect(store)];
  await holder.query(TAKE_RUNS_LOCK);
  const busy = holder.query('select pg_sleep(7)');
  await operator.query('begin; select * from tw_instances for update');
  await until(async () => (await send('GET', '/readyz')).status === 503, 'readiness to fail');
  await busy;
  await operator.query('commit');
  await holder.query('select 1');
  expect((await send('GET', '/readyz')).status).toBe(503);
  await holder.query('commit');
  await until(async () => (await send('GET', '/readyz')).ok, 'readiness');
});

test('a dump of a live store restores its answers, and ends the runs that were under way', async () => {
  const [store, restored, dump] = [
    await postgres.createDatabase(),
    await postgres.createDatabase(),
    scratchFile('dump'),
  ];
  const limits = { leaseMs: 2000 };
  const live = await startRelay({ replies: [{ script: 'whole' }, STALL, {}] }, { store, limits });
  await live.client.ask('first', { sessionId: 's' }).answer();
  const { runId } = await readUpTo(live.client.ask('second', { sessionId: 's' }), 'two');
  await runPostgresTool('pg_dump', ['--format=custom', '--table=tw_*', `--file=${dump}`, store]);
  await runPostgresTool('pg_restore', ['--no-owner', '--single-transaction', `--dbname=${restored}`, dump]);

  const { client, events } = await startRelay(live.mock, { store: restored, limits });
  expect(textOf(await readEvents(await events(live.finished[0].id)))).toBe('whole');
  const failure = await failureOf(client.attach(runId).answer());
  expect(failure).toMatchObject({ code: 'interrupted', partial: { text: 'one two ' } });
  await client.ask('third', { sessionId: 's' }).answer();
  const prompt = live.mock.requests[2].body.messages.map(({ content }) => content);
  expect(prompt).toEqual(['first', 'whole', 'second', 'one two ', 'third']);
});
