import { expect, test } from 'vitest';
import { query } from '../support/postgres.js';
import { until } from '../support/processes.js';
import {
  callerOf,
  errorOf,
  numbered,
  readDroppingEachEvent,
  readEvents,
  readUpTo,
  STALL,
  textOf,
  tokenFor,
} from '../support/relay.ts';
import { collect, failureOf, sleep } from '../support/streams.ts';
import { startCluster, usePostgres } from './cluster.ts';

const postgres = usePostgres();
const LONG = { script: numbered(3000), intervalMs: 10 };

test('a reader resumes on the other instance with identical text', async () => {
  const { a, b, front, mock } = await startCluster(postgres, { script: numbered(150), intervalMs: 15 });
  const first = await readEvents(await a.post({ input: 'q' }), 20);
  const rest = await readEvents(await b.events(first[0].runId, first.at(-1).id));
  expect(textOf([...first, ...rest])).toBe(numbered(150).join(''));
  expect(textOf(await readDroppingEachEvent(front, { input: 'q' }))).toBe(numbered(150).join(''));
  expect(mock.requests).toHaveLength(2);
});

test('nginx holds nothing back, and passes the trace id', async () => {
  const { front, mock } = await startCluster(postgres, STALL);
  const response = await front.post({ input: 'q' }, { 'accept-encoding': 'gzip', trace_id: 't-1' });
  expect([textOf(await readEvents(response, 3)), mock.requests[0].headers.trace_id]).toEqual(['one two ', 't-1']);
});

test('Stop through the other instance closes the upstream socket, also before the first token', async () => {
  const { a, b, mock } = await startCluster(postgres, { replies: [STALL, { fault: { kind: 'stall' } }] });
  for (const [index, text] of ['one two ', ''].entries()) {
    const run = a.client.ask('q');
    const { runId } = await readUpTo(run, text);
    await until(() => mock.requests[index], 'the upstream request');
    expect(await b.client.stop(runId)).toMatchObject({ status: 'cancelled', answer: { text } });
    expect([await mock.requests[index].closed, (await failureOf(run.answer())).code]).toEqual([
      'disconnected',
      'aborted',
    ]);
  }
});

test('a Stop that races completion gives one ending, the same for all', async () => {
  const { a, b } = await startCluster(postgres, { script: ['a', { waitMs: 60 }, 'b'] });
  const statuses = new Set();
  for (let delayMs = 0; delayMs < 160; delayMs += 4) {
    const response = await a.post({ input: 'q' });
    const runId = response.headers.get('x-run-id');
    const [events, stopped] = await Promise.all([
      readEvents(response),
      sleep(delayMs).then(() => b.client.stop(runId)),
    ]);
    expect([events.at(-1).type, textOf(events)]).toEqual([
      stopped.status === 'completed' ? 'finish' : 'error',
      stopped.answer.text,
    ]);
    expect(await readEvents(await b.events(runId))).toEqual(events);
    statuses.add(stopped.status);
  }
  expect(statuses).toEqual(new Set(['cancelled', 'completed']));
});

test('after kill -9 of the owner, its run ends interrupted once, with all that any reader saw', async () => {
  const { a, b, front } = await startCluster(postgres, LONG, { leaseMs: 2000, maxRuns: 1 });
  const response = await a.post({ input: 'q', session_id: 's' });
  const runId = response.headers.get('x-run-id');
  let seen = '';
  const cut = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (seen += text) }))
    .catch(() => {});
  const attached = [b, front, front].map(({ client }) => failureOf(client.attach(runId).answer()));
  await until(() => seen.includes('150词'), 'part of the answer');
  expect((await b.post({ input: 'q' })).status).toBe(429);
  await a.process.kill('SIGKILL');
  await cut;
  await a.start();

  const errors = await Promise.all(attached);
  const { status, answer } = await b.client.run(runId);
  expect(status).toBe('interrupted');
  expect(errors).toMatchObject(Array(3).fill({ code: 'interrupted', partial: { text: answer.text } }));
  expect(answer.text).toContain([...seen.matchAll(/"text":"(.*?)"/g)].map(([, text]) => text).join(''));
  expect((await b.post({ input: 'next', session_id: 's' })).status).toBe(200);
  await sleep(1000);
  expect([a, b].flatMap(({ logged }) => logged('Run interrupted'))).toHaveLength(1);
});

test('an owner that was paused past its lease cannot write, and then serves again', async () => {
  const { a, b, mock } = await startCluster(postgres, { replies: [LONG, { script: 'again' }] }, { leaseMs: 1500 });
  const run = a.client.ask('q');
  const { runId } = await readUpTo(run, '20词');
  a.process.child.kill('SIGSTOP');
  const log = await readEvents(await b.events(runId));
  a.process.child.kill('SIGCONT');
  expect(await failureOf(run.answer())).toMatchObject({ code: 'interrupted', partial: { text: textOf(log) } });
  expect(await mock.requests[0].closed).toBe('disconnected');
  expect((await a.client.ask('q').answer()).text).toBe('again');
  expect(await readEvents(await a.events(runId))).toEqual(log);
});

test('a rolling restart under 200 live runs loses and repeats nothing', async () => {
  const script = numbered(100);
  const { a, b, front, mock } = await startCluster(postgres, { script, intervalMs: 50 }, { maxRunsPerUser: 1000 });
  const startRuns = () => Array.from({ length: 200 }, () => front.client.ask('q'));
  const texts = [];
  for (const instance of [a, b]) {
    const runs = startRuns();
    const ids = await Promise.all(runs.map(({ started }) => started));
    texts.push(...runs.map((run) => collect(run).then(textOf)));
    // These land on either instance, so that some follow a run of the one that stays from the one that goes.
    texts.push(...ids.slice(0, 40).map(({ runId }) => collect(front.client.attach(runId)).then(textOf)));
    const exited = instance.process.kill('SIGTERM');
    await until(async () => (await instance.send('GET', '/readyz')).status === 503, 'the drain to begin');
    // A plain client that never retries.
    for (let count = 0; count < 4; count++) texts.push(readEvents(await front.post({ input: 'q' })).then(textOf));
    expect(await exited).toBe(0);
    await instance.start();
  }
  expect(await Promise.all(texts)).toEqual(Array(488).fill(script.join('')));
  expect(mock.requests).toHaveLength(408);
});

test.each([
  ['restart', 'SIGINT'],
  ['crash', 'SIGQUIT'],
])('a PostgreSQL %s gives clear errors, and runs go on after it', async (_, signal) => {
  const { a, b, mock } = await startCluster(postgres, { script: numbered(200), intervalMs: 20 });
  const run = a.client.ask('q');
  const { runId } = await readUpTo(run, '20词');
  const following = b.client.attach(runId);
  await readUpTo(following, '21词');
  await postgres.stop(signal);
  expect(await errorOf(a.post({ input: 'q' }))).toMatchObject({ status: 503, code: 'store_unavailable' });
  await until(async () => (await a.send('GET', '/readyz')).status === 503, 'readiness to fail');
  await postgres.start();
  const answers = [await run.answer(), await following.answer(), (await b.client.run(runId)).answer];
  expect([...answers.map(({ text }) => text), mock.requests.length]).toEqual([
    ...Array(3).fill(numbered(200).join('')),
    1,
  ]);
});

test('an outage longer than the lease ends its runs with a clear error, and keeps what was delivered', async () => {
  const { a, b, mock } = await startCluster(postgres, { replies: [LONG, {}] }, { leaseMs: 1500 });
  const run = a.client.ask('q');
  const { runId } = await readUpTo(run, '20词');
  await postgres.stop('SIGINT');
  const error = await failureOf(run.answer());
  expect(error).toMatchObject({ code: 'interrupted', message: expect.stringContaining('cannot write to its store') });
  expect(await mock.requests[0].closed).toBe('disconnected');
  await postgres.start();
  expect((await failureOf(b.client.attach(runId).answer())).partial.text).toContain(error.partial.text);
  expect((await a.client.ask('q').answer()).finishReason).toBe('stop');
});

test('a store that hangs is noticed within a lease, and does not hang a shutdown', async () => {
  const { a, b } = await startCluster(postgres, { replies: [LONG, {}] }, { leaseMs: 1500 });
  const run = a.client.ask('q');
  await readUpTo(run, '20词');
  postgres.signalAll('SIGSTOP');
  try {
    expect((await failureOf(run.answer())).message).toContain('does not answer');
    expect([(await a.send('GET', '/readyz')).status, await b.process.kill('SIGTERM')]).toEqual([503, 0]);
  } finally {
    postgres.signalAll('SIGCONT');
  }
  expect((await a.client.ask('q').answer()).finishReason).toBe('stop');
});

test('duplicate POSTs make one upstream request, and limits hold across instances', async () => {
  const { a, b, front, mock } = await startCluster(postgres, STALL, { maxRuns: 6, maxRunsPerUser: 4 });
  const burst = (post) => Promise.all(Array.from({ length: 20 }, (_, at) => post(at % 2 ? a : b)));
  const accepted = (responses) => responses.filter(({ ok }) => ok).length;

  const duplicates = await burst(({ post }) => post({ input: 'q' }, { 'idempotency-key': 'k' }));
  expect([accepted(duplicates), new Set(duplicates.map(({ headers }) => headers.get('x-run-id'))).size]).toEqual([
    20, 1,
  ]);
  expect(accepted(await burst(({ post }) => post({ input: 'q', session_id: 's' })))).toBe(1);
  expect(accepted(await burst(({ post }) => post({ input: 'q' })))).toBe(2);
  const other = await tokenFor('other');
  expect(accepted(await burst(({ url }) => callerOf(url, other).post({ input: 'q' })))).toBe(2);
  expect((await front.post({ input: 'q' })).status).toBe(429);
  await until(() => mock.requests.length >= 6, 'the upstream requests');
  expect(mock.requests).toHaveLength(6);
});

test('deleting through the other instance stops the run and empties the tables, for its owner only', async () => {
  const { a, b, store, mock } = await startCluster(postgres, LONG);
  const { runId } = await readUpTo(a.client.ask('q', { sessionId: 's' }), '120词');
  const stranger = callerOf(b.url, await tokenFor('other')).client;
  for (const call of [stranger.stop(runId), stranger.attach(runId).answer(), stranger.deleteSession('s')].map(
    failureOf,
  )) {
    expect((await call).status).toBe(404);
  }
  await b.client.deleteSession('s');
  expect(await mock.requests[0].closed).toBe('disconnected');
  for (const table of ['sessions', 'runs', 'journal', 'segments'])
    expect(await query(store, `select * from tw_${table}`)).toEqual([]);
});
