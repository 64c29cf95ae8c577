import { randomUUID } from 'node:crypto';
import { startPostgres } from '../../test/support/postgres.js';
import { findProgram } from '../../test/support/processes.js';
import { percentile, table, times } from '../report.js';
import { benchCapacity } from './capacity.js';
import { direct, peer, resumableStream, tokenwire, withContestant } from './contestants.js';
import { benchFailover } from './failover.js';
import { benchFirstToken } from './first-token.js';
import { benchScale } from './scale.js';

const STREAMS = 300;
const IDLE_STREAMS = 1500;
const ROUNDS = Number(process.env.ROUNDS ?? 3);
const WARM_UP_SECONDS = 6;
/** As long as the relay's cycle of upkeep, so that each window pays for one. */
const SECONDS = 5;

const DOORS = {
  '/chat/stream': (q) => ({ q }),
  '/v1/chat/completions': (content) => ({ stream: true, messages: [{ role: 'user', content }] }),
  '/api/chat': (text) => ({ id: randomUUID(), message: { role: 'user', parts: [{ type: 'text', text }] } }),
  '/nl2sql/generate': (user_question) => ({ user_question }),
  '/ws': (input) => ({ id: 1, command: 'chat', data: { input } }),
};

async function measure(load, { url, bodyOf, usage }) {
  await load.open(url, STREAMS, bodyOf);
  await load.speak(WARM_UP_SECONDS);
  const before = await usage?.();
  const delays = [...(await load.speak(SECONDS))];
  const after = await usage?.();
  await load.finish();
  return {
    cpu: after && (after.cpuMicros - before.cpuMicros) / delays.length,
    megabytes: after && after.rss / 2 ** 20,
    p50: percentile(delays, 0.5),
    p99: percentile(delays, 0.99),
  };
}

async function idleKibibytes(load, { url, bodyOf, usage }) {
  await load.open(url, STREAMS, bodyOf);
  await load.speak(1);
  await load.finish();
  const before = await usage('collect');
  await load.open(url, IDLE_STREAMS, bodyOf);
  await load.speak(0.1);
  const after = await usage('collect');
  await load.finish();
  return (after.rss - before.rss) / IDLE_STREAMS / 1024;
}

async function unlessMissing(what, start) {
  try {
    return await start();
  } catch (error) {
    if (!error.message.includes('is not installed')) throw error;
    console.log(`\nSkipped ${what}: ${error.message}`);
  }
}

async function entrantsWith(postgres) {
  const hasRedis = await unlessMissing('resumable-stream', () => findProgram('redis-server'));
  return [
    ['Bare node:http byte pipe', peer('pipe')],
    ['tokenwire on SQLite', tokenwire()],
    postgres && ['tokenwire on PostgreSQL', tokenwire({ store: postgres.createDatabase })],
    ...Object.entries(DOORS).map(([path, bodyOf]) => [`tokenwire on SQLite, ${path}`, tokenwire({ path, bodyOf })]),
    ['fetch + eventsource-parser', peer('parse')],
    hasRedis && ['resumable-stream on Redis', resumableStream],
    ['Direct connection', direct],
  ].filter(
    (entrant) => entrant && (entrant[0].startsWith('Bare') || new RegExp(process.env.ONLY ?? '').test(entrant[0])),
  );
}

const withPostgres = (bench) => async () => bench(await unlessMissing('PostgreSQL', startPostgres));

export const relay = withPostgres(benchRelay);
export const scale = withPostgres(benchScale);
export const capacity = async () => benchCapacity((await entrantsWith()).filter(([name]) => !name.includes(', /')));

async function benchRelay(postgres) {
  const entrants = await entrantsWith(postgres);
  const results = entrants.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [, start]] of entrants.entries()) results[index].push(await withContestant(start, measure));
  }
  const median = (index, key) =>
    percentile(
      results[index].map((result) => result[key]),
      0.5,
    );
  const shown = (value, format = (number) => number.toFixed(1)) => (Number.isNaN(value) ? '' : format(value));
  table(
    `Relay, ${STREAMS} streams at 30 tokens a second`,
    ['', 'CPU µs per token', 'Beside the pipe', 'Beside /v1/runs', 'Delay p50, ms', 'Delay p99, ms', 'Memory, MiB'],
    entrants.map(([name], index) => [
      name,
      shown(median(index, 'cpu')),
      shown(median(index, 'cpu') / median(0, 'cpu'), times),
      shown(median(index, 'cpu') / median(1, 'cpu'), times),
      shown(median(index, 'p50')),
      shown(median(index, 'p99')),
      shown(median(index, 'megabytes'), Math.round),
    ]),
  );
  await benchFirstToken(entrants.filter(([name]) => !name.includes(', /')));
  if (process.env.ONLY) return;

  console.log(
    `\nMemory per idle stream, of ${IDLE_STREAMS}: ${(await withContestant(tokenwire(), idleKibibytes)).toFixed(0)} KiB`,
  );
  if (postgres) await benchFailover(postgres);
}
