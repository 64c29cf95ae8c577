import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Committer, MAX_PENDING } from '../../src/runs/committer.ts';
import { MAX_READS, MAX_READS_PER_USER, ReadQueue } from '../../src/store/read-queue.ts';
import { StoreError } from '../../src/store/store-error.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, times } from '../support/relay.ts';
import { ask, readAll, startRuns, USER } from '../support/runs.ts';

cleanUpAfterEach();

const say = (text) => async (_, emit) => void emit({ type: 'text', text });

/** Makes a method wait until `open` is called. `calls` counts those that have begun. */
function gate(object, method) {
  const original = object[method].bind(object);
  const { promise, resolve } = Promise.withResolvers();
  const state = { calls: 0, open: resolve };
  object[method] = (...args) => {
    state.calls++;
    return promise.then(() => original(...args));
  };
  return state;
}

test('a run shows its attempts while it runs, and stores them as they were at its end', async () => {
  const { relay, finished } = await startRuns();
  const attempts = [
    { model: 'm', error: { code: 'network' } },
    { model: 'backup', error: null },
  ];
  const run = await ask(relay, async (input, _, signal) => {
    input.attempts.push(...structuredClone(attempts));
    signal.onabort = () => Object.assign(input.attempts[1], { error: { code: 'aborted' } });
    await new Promise(() => {});
  });
  await vi.waitFor(async () => expect((await relay.getRun(USER, run.id)).attempts).toEqual(attempts));
  await relay.stop(run);
  expect([(await relay.getRun(USER, run.id)).attempts, finished[0].attempts]).toEqual([attempts, attempts]);
});

test('a producer that finishes with the reason "error" has failed', async () => {
  const { relay, finished } = await startRuns();
  const usage = { inputTokens: 1, outputTokens: 2 };
  const finish = { type: 'finish', finishReason: 'error', rawFinishReason: 'crashed', usage, sessionId: null };
  const run = await ask(relay, async (_, emit) => void emit(finish));
  expect((await readAll(relay, run)).at(-1)).toMatchObject({ error: { code: 'provider', providerCode: 'crashed' } });
  expect(finished).toMatchObject([{ status: 'failed', answer: { usage, sessionId: run.sessionId } }]);
});

test('nothing is delivered before it is stored, and a producer is paused while the store is behind', async () => {
  const { relay, store } = await startRuns();
  const commits = gate(store.runs, 'commit');
  const text = 'x'.repeat(MAX_PENDING / 8);
  let [emitted, delivered] = [0, 0];
  const run = await ask(relay, async (_, emit) => {
    for (; emitted < 40; emitted++) await emit({ type: 'text', text });
  });
  relay.read(run, 0, { write: ({ events }) => void (delivered += events.length), end() {} });
  await until(() => commits.calls > 0 && emitted > 0, 'the first commit');
  await setImmediate();
  // One commit's worth is under way, and one is waiting.
  expect(emitted).toBeLessThanOrEqual(16);
  expect(delivered).toBe(0);
  commits.open();
  await until(() => delivered === 42, 'every event');
});

test('a commit waits for no timer while commits are few, and gathers events once they are many', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  vi.advanceTimersByTime(1000);
  const sizes = [];
  const commit = async ({ slices }) => sizes.push(slices[0].events.length) && 'stored';
  const committer = new Committer('i', { runs: { commit } }, 1000, { stored() {} }, { committed() {} });
  const writer = { state: { id: 'r' }, pending: [], committedSeq: 0 };
  for (let count = 0; count < 20; count++) {
    committer.add(writer, '{}');
    await setImmediate();
  }
  expect(sizes).toEqual([1, 1, 1, 1]);
  await vi.advanceTimersToNextTimerAsync();
  expect(sizes).toEqual([1, 1, 1, 1, 16]);
});

test('an ending is known whatever the order of its keys, and text that looks like one is not', async () => {
  const { relay, store } = await startRuns();
  await store.leases.take('other', 60_000);
  const fields = { id: 'r', userId: USER.id, sessionId: 's', instanceId: 'other', model: 'm', title: '' };
  const { run } = await store.runs.admit({ ...fields, input: [], system: [] }, { maxRuns: 9, maxRunsPerUser: 9 });
  const events = ['{"type":"finish","type":"text","text":"a"}', '{"usage":null,"type":"finish"}'];
  const seen = [];
  relay.read(run, 0, { write: (slice) => void seen.push(...slice.events), end: () => seen.push('end') });
  for (const [at, event] of events.entries()) {
    const slices = [{ runId: 'r', firstSeq: at + 1, events: [event] }];
    await setImmediate();
    await store.runs.commit({ instanceId: 'other', batch: at + 1, leaseMs: 60_000, slices, endings: [] });
    await until(() => seen.includes(event), event);
  }
  expect(seen).toEqual([...events, 'end']);
});

test('a reader whose client has stalled holds no events', async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const { relay, finished } = await startRuns();
  const go = Promise.withResolvers();
  const run = await ask(relay, async (_, emit) => {
    await go.promise;
    for (let count = 0; count < 3; count++) emit({ type: 'text', text: 'x'.repeat(300_000) });
  });
  const given = [];
  const stall = Promise.withResolvers();
  const write = ({ events }) => {
    if (events.at(-1).length < 1000) return undefined;
    given.push(new WeakRef(events));
    return stall.promise;
  };
  let ended = 0;
  const outlet = { write, end: () => ended++ };
  relay.read(run, 0, outlet);
  go.resolve();
  await until(() => finished[0], 'the run to end');
  relay.read(await relay.findRun(USER, run.id), 0, outlet);
  await until(() => given.length === 2, 'the live reader and the late one to stall');
  await setImmediate();
  collectGarbage();
  expect(given.map((events) => events.deref() === undefined)).toEqual([true, true]);
  stall.resolve();
  await until(() => ended === 2, 'both to finish');
});

test.each([
  ['readers', 'logs', 'read', (relay, run) => readAll(relay, run)],
  ['requests for a run', 'runs', 'get', (relay, run) => relay.getRun({ id: run.userId }, run.id)],
])("one user's flood of %s takes few reads at once, and holds up no other user", async (_, part, method, read) => {
  const { relay, store, finished } = await startRuns();
  const [flooded, other] = await Promise.all(['a', 'b'].map((id) => ask(relay, say('hi'), { user: { id } })));
  await until(() => finished.length === 2, 'the runs to end');
  const reads = gate(store[part], method);
  const all = [...times(50, () => read(relay, flooded)), read(relay, other)];
  await until(() => reads.calls > MAX_READS_PER_USER, "the other user's read");
  expect(reads.calls).toBe(MAX_READS_PER_USER + 1);
  reads.open();
  await Promise.all(all);
});

test('reads are bounded over all users, who are served in rotation, also after failures', async () => {
  const queue = new ReadQueue();
  const order = [];
  let [active, most] = [0, 0];
  const read = (user) =>
    queue.run(user, async () => {
      order.push(user);
      most = Math.max(most, ++active);
      await setImmediate();
      active--;
      throw new Error('failed');
    });
  await Promise.allSettled([...times(200, (at) => read(`flood${at % 10}`)), read('late')]);
  expect([most, order.length]).toEqual([MAX_READS, 201]);
  expect(order.indexOf('late')).toBeLessThan(20);
});

test("after large reads, their user's next waits and another's does not", async () => {
  const queue = new ReadQueue();
  const order = [];
  const read = (user, size) =>
    queue.run(
      user,
      async () => order.push(user),
      () => size,
    );
  await Promise.all(times(MAX_READS_PER_USER, () => read('large', 4_000_000)));
  await setImmediate();
  await Promise.all([read('large', 1), read('other', 1)]);
  expect(order.slice(-2)).toEqual(['other', 'large']);
});

test('a reader outlasts a short failure of the store, and is told of a long one', async () => {
  const { relay, store, finished, troubles } = await startRuns(':memory:', { leaseMs: 500 });
  const run = await ask(relay, say('hi'));
  await until(() => finished[0], 'the run to end');
  const read = vi.spyOn(store.logs, 'read').mockRejectedValueOnce(new StoreError('down'));
  expect(await readAll(relay, run)).toHaveLength(3);
  read.mockRejectedValue(new StoreError('down'));
  await expect(readAll(relay, run)).rejects.toMatchObject({ code: 'truncated' });
  expect(troubles).toContain(`Cannot read the log of run ${run.id}`);
});

test('a reader that has seen more than the store holds of an ended run gets an error', async () => {
  const { relay, finished } = await startRuns();
  const run = await ask(relay, say('hi'));
  await until(() => finished[0], 'the run to end');
  const endAt = (state, cursor) => new Promise((end) => relay.read(state, cursor, { write() {}, end }));
  for (const cursor of [3, 9]) expect(await endAt(run, cursor)).toMatchObject({ code: 'interrupted' });
  expect(await endAt(await relay.findRun(USER, run.id), 3)).toBeUndefined();
});
