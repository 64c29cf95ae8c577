import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { RelayClient } from '../../dist/index.js';
import { startMock } from '../../dist/testing/index.js';
import { query } from '../../test/support/postgres.js';
import { checkpoint, later, scratchFile } from '../../test/support/processes.js';
import { runSqlite } from '../../test/support/sqlite.js';
import { chatChunk, chatEnd } from '../decode/inputs.js';
import { percentile, table } from '../report.js';
import { tokenwire } from './contestants.js';
import { startLoad } from './load.js';

const LONG_RUN = 100_000;
const READERS = 1000;
const CLIENTS = 32;
const [SESSIONS, TURNS] = [25_000, 20];

const wordsOf = (count) => Array.from({ length: count }, (_, index) => (index % 2 ? ` w${index % 97}` : '词元'));

async function relayOf(store, tokens) {
  const words = wordsOf(tokens);
  const mock = await startMock({ capture: words.map((content) => chatChunk({ content })).join('') + chatEnd });
  later(mock.close);
  const { origin } = new URL((await tokenwire({ store })(mock.url)).url);
  return { origin, client: new RelayClient({ baseUrl: origin }), expected: words.join('') };
}

async function medianMs(times, work) {
  const samples = [];
  for (let round = 0; round < times; round++) {
    const start = performance.now();
    await work(round);
    samples.push(performance.now() - start);
  }
  return `${percentile(samples, 0.5).toFixed(1)} ms`;
}

function check(actual, expected) {
  if (actual !== expected) throw new Error('The relay gave a wrong answer');
}

async function longRun(store) {
  const { client, expected } = await relayOf(store, LONG_RUN);
  let runId;
  const live = await medianMs(3, async () => {
    const run = client.ask('Go');
    check((await run.answer()).text, expected);
    ({ runId } = await run.started);
  });
  const readAfter = (after, wanted) => async () => check((await client.attach(runId, { after }).answer()).text, wanted);
  return {
    'A run of 100,000 events, as fast as they come': live,
    'Reading it again from its start': await medianMs(9, readAfter(0, expected)),
    'Resuming it at its last two tokens': await medianMs(
      9,
      readAfter(LONG_RUN - 1, wordsOf(LONG_RUN).slice(-2).join('')),
    ),
  };
}

async function manyReaders(store) {
  const load = await startLoad();
  const { url, bodyOf, usage } = await tokenwire({ store })(load.url);
  await load.open(url, 1, bodyOf);
  await load.addReaders(READERS - 1, (runId) => `${url}/${runId}/events`);
  await load.speak(2);
  const before = await usage();
  const delays = [...(await load.speak(4))];
  const cpu = ((await usage()).cpuMicros - before.cpuMicros) / delays.length;
  await load.finish();
  return {
    'One run with 1,000 readers: CPU for each token and reader': `${cpu.toFixed(1)} µs`,
    'The same: delay p99': `${percentile(delays, 0.99).toFixed(0)} ms`,
  };
}

async function shortRuns(store) {
  const { origin, expected } = await relayOf(store, 20);
  const agent = new Agent({ keepAlive: true });
  later(() => agent.destroy());
  const perSecond = async (seconds) => {
    let runs = 0;
    const start = performance.now();
    const ask = async () => {
      for (; performance.now() - start < seconds * 1000; runs++) {
        const [response] = await once(
          request(`${origin}/v1/runs`, { method: 'POST', agent }).end('{"input":"Go"}'),
          'response',
        );
        check((await text(response)).match(/(?<="text":")[^"]*/g)?.join(''), expected);
      }
    };
    await Promise.all(Array.from({ length: CLIENTS }, ask));
    return Math.round((runs * 1000) / (performance.now() - start));
  };
  await perSecond(4);
  return { [`Runs of 20 tokens a second, from ${CLIENTS} clients`]: await perSecond(6) };
}

/** Copies the store's one run into each turn of many sessions of its user. */
const GROW = `
  create table numbers as with recursive n(i) as (select 1 union all select i + 1 from n where i < ${SESSIONS}) select i from n;
  insert into tw_runs (id, user_id, session_id, turn, instance_id, model, status, has_log, size, created_at, ended_at, input, answer)
    select 'r' || s.i || '-' || t.i, user_id, 's' || s.i, t.i, instance_id, model, status, 0, size, created_at, ended_at, input, answer
    from (select * from tw_runs) run, numbers s, (select i from numbers where i <= ${TURNS}) t;
  insert into tw_sessions (user_id, id, turns, created_at, updated_at, title, system)
    select user_id, 's' || i, ${TURNS}, created_at, updated_at - i, title, system from (select * from tw_sessions) one, numbers;
  drop table numbers`;

async function largeHistory(store) {
  const undo = checkpoint();
  await (await relayOf(store, 20)).client.ask('Go').answer();
  await undo();
  if (store.includes('://')) await query(store, `${GROW}; analyze`);
  else runSqlite(store, `pragma journal_mode = off; pragma cache_size = -200000; ${GROW}`);

  const { client, expected } = await relayOf(store, 20);
  const sessionOf = (round) => `s${1 + ((round * 7919) % SESSIONS)}`;
  let cursor;
  return {
    'With a million messages stored: a page of sessions': await medianMs(99, async () => {
      cursor = (await client.sessions({ cursor })).next_cursor;
    }),
    'The same: the 40 messages of a session': await medianMs(99, async (round) =>
      check((await client.history(sessionOf(round))).messages.length, 2 * TURNS),
    ),
    'The same: a further turn, to its end': await medianMs(99, async (round) =>
      check((await client.ask('Go', { sessionId: sessionOf(round + 100) }).answer()).text, expected),
    ),
    'The same: deleting a session': await medianMs(19, (round) => client.deleteSession(sessionOf(round + 200))),
  };
}

export async function benchScale(postgres) {
  const stores = {
    SQLite: async () => scratchFile('relay.db'),
    ...(postgres && { PostgreSQL: postgres.createDatabase }),
  };
  const rows = {};
  for (const measure of [longRun, manyReaders, shortRuns, largeHistory]) {
    if (!new RegExp(process.env.ONLY ?? '').test(measure.name)) continue;
    for (const newStore of Object.values(stores)) {
      const undo = checkpoint();
      for (const [label, value] of Object.entries(await measure(await newStore())))
        rows[label] = [...(rows[label] ?? [label]), value];
      await undo();
    }
  }
  table('Long runs, many readers and large stores', ['', ...Object.keys(stores)], Object.values(rows));
}
