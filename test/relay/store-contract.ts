import { expect, test } from 'vitest';
import { AnswerBuilder, answerOf } from '../../src/core/answer.ts';
import { packAnswer } from '../../src/core/packed-answer.ts';
import { compact } from '../../src/store/compaction.ts';
import { openStore } from '../../src/store/store.ts';
import { later, until } from '../support/processes.js';
import { openBackend } from '../support/store.ts';
import { seededRandom } from '../support/streams.ts';

const LIMITS = { maxRuns: 100, maxRunsPerUser: 100 };
const LEASE_MS = 60_000;

/** What every store must do. `newLocation` gives an empty one. */
export function testStore(newLocation) {
  async function open(location?) {
    const store = await openStore(location ?? (await newLocation()));
    later(store.close);
    let batch = 0;
    return {
      ...store,
      admit: (id, fields = {}, limits = LIMITS) =>
        store.runs.admit(
          { id, userId: 'u', sessionId: id, instanceId: 'i', model: 'm', input: [], title: '', system: [], ...fields },
          limits,
        ),
      commit: (slices, endings = [], number = ++batch) =>
        store.runs.commit({ instanceId: 'i', batch: number, leaseMs: LEASE_MS, slices, endings }),
      async all(runId) {
        const events = [];
        for await (const page of store.logs.pages(runId)) events.push(...page.events);
        return events;
      },
    };
  }

  async function withRun(leaseMs = LEASE_MS, location?) {
    const store = await open(location);
    await store.leases.take('i', leaseMs);
    await store.admit('r');
    return store;
  }

  const slice = (firstSeq, ...events) => ({ runId: 'r', firstSeq, events });
  const ending = (lastSeq) => ({
    runId: 'r',
    status: 'completed',
    lastSeq,
    answer: new AnswerBuilder().build(),
    error: null,
  });

  test("keeps a door's data with a run, unless the run is unlisted", async () => {
    const store = await withRun();
    const doorData = { note: 'a\0\ud800' };
    await store.admit('kept', { doorData });
    await store.admit('unlisted', { doorData, isUnlisted: true });
    expect(await store.runs.get('kept')).toMatchObject({ doorData, size: 2 + JSON.stringify(doorData).length });
    expect(await store.runs.get('unlisted')).toMatchObject({ doorData: null, size: 2 });
  });

  test("keeps an answer's parts in order and an agent's chunks, also of a run that is closed out", async () => {
    const store = await withRun();
    await store.admit('crashed');
    const answer = answerOf([{ type: 'text', text: 'a' }, { type: 'step' }, { type: 'reasoning', text: 'b' }]);
    const output = { answer, uiOutput: [{ type: 'start' }] };
    await store.commit([slice(1, '1')], [{ ...ending(1), ...output }]);
    await store.runs.closeOut({ ...ending(1), ...output, runId: 'crashed' }, '1');
    const size = 2 + JSON.stringify(packAnswer(answer)).length + JSON.stringify(output.uiOutput).length;
    for (const id of ['r', 'crashed']) expect(await store.runs.get(id)).toMatchObject({ ...output, size });
  });

  test("a question that is asked again by its run's id takes that turn's place", async () => {
    const store = await withRun();
    await store.commit([slice(1, '1')], [ending(1)]);
    await store.admit('again', { sessionId: 'r', messageKey: 'r' });
    expect(await store.sessions.turns('u', 'r', 9)).toMatchObject([{ id: 'again' }]);
  });

  test('reads a log from any cursor, wherever compaction has left its events', async () => {
    const store = await withRun();
    await store.admit('other');
    const random = seededRandom(3);
    const logs = { r: [], other: [] };
    for (let batch = 1; batch <= 80; batch++) {
      const slices = Object.entries(logs).map(([runId, log]) => {
        const events = Array.from({ length: 1 + random(4) }, () =>
          JSON.stringify(`r ${random(99)}\t\n${'汉'.repeat(random(6000))}`),
        );
        return { runId, firstSeq: log.push(...events) - events.length + 1, events };
      });
      await store.commit(slices);
      if (random(3) === 0) await store.logs.compact('i', batch - random(3));
      const after = random(logs.r.length + 1);
      const page = await store.logs.read('r', after);
      expect(page.events).toEqual(logs.r.slice(after, after + Math.max(page.events.length, 1)));
      expect(page.head > after + page.events.length || page.head === logs.r.length).toBe(true);
      expect(page.events.join('').length).toBeLessThan(300_000);
    }
    expect([await store.all('r'), await store.all('other')]).toEqual([logs.r, logs.other]);
  });

  test('a compaction that is cut short at any step loses and repeats nothing', async () => {
    const location = await newLocation();
    const [store, backend] = [await open(location), await openBackend(location)];
    await store.leases.take('i', LEASE_MS);
    // Two steps write the segments, and two delete the batches.
    for (let allowed = 0; allowed <= 4; allowed++) {
      const runId = `r${allowed}`;
      await store.admit(runId);
      const log = Array.from({ length: 70 }, (_, at) => `"${at} ${'x'.repeat(17_000)}"`);
      for (const [at, event] of log.slice(0, 60).entries()) await store.commit([{ ...slice(at + 1, event), runId }]);
      let steps = 0;
      const step = (work) =>
        steps++ < allowed ? backend.exclusively(['logs'], work) : Promise.reject(new Error('crash'));
      const outcome = await compact(backend.db, step, 'i', allowed * 61 + 59).catch(({ message }) => message);
      expect(outcome).toBe(allowed < 4 ? 'crash' : undefined);
      await store.commit([{ ...slice(61, ...log.slice(60)), runId }]);
      expect(await store.all(runId)).toEqual(log);
      await store.logs.compact('i');
      expect(await store.all(runId)).toEqual(log);
    }
  });

  test.each([
    ['deletion', (store) => store.sessions.delete('u', 'r')],
    ['expiry', (store) => store.logs.expire(-1000)],
  ])('a compaction that is overtaken by %s brings no events back', async (_, remove) => {
    const location = await newLocation();
    const [store, backend] = [await withRun(LEASE_MS, location), await openBackend(location)];
    await store.admit('other');
    await store.commit([slice(1, '"secret"'), { ...slice(1, '"kept"'), runId: 'other' }], [ending(1)]);
    const step = (work) => remove(store).then(() => backend.exclusively(['logs'], work));
    await compact(backend.db, step, 'i', 1);
    expect(await backend.db.selectFrom('tw_segments').select('events').execute()).toEqual([{ events: '"kept"' }]);
  });

  test('stores no commit after a missing one', async () => {
    const store = await withRun();
    await store.commit([slice(1, '1')]);
    expect(await store.commit([slice(3, '3')], [ending(3)], 3)).toBe('gap');
    expect([await store.all('r'), (await store.runs.state('r')).status]).toEqual([['1'], 'running']);
  });

  test('never closes up a gap, in the journal or in segments', async () => {
    const store = await withRun();
    for (const seq of [1, 2, 4, 5]) await store.commit([slice(seq, `${seq}`)]);
    for (const throughBatch of [0, 3, 4]) {
      await store.logs.compact('i', throughBatch);
      expect((await store.logs.read('r', 0)).events).toEqual(['1', '2']);
      await expect(store.logs.read('r', 2)).rejects.toMatchObject({ isDamaged: true });
      expect((await store.logs.read('r', 3)).events).toEqual(['4', '5']);
    }
  });

  test('takes a repeated commit once', async () => {
    const store = await withRun();
    for (let tries = 0; tries < 2; tries++)
      expect(await store.commit([slice(1, '1', '2')], [ending(2)], 1)).toBe('stored');
    expect(await store.all('r')).toEqual(['1', '2']);
    expect(await store.runs.state('r')).toMatchObject({ status: 'completed', lastSeq: 2 });
  });

  test('fences an instance whose lease was revoked, and lets its run be closed out once', async () => {
    const store = await withRun(1);
    expect(await until(async () => (await store.leases.revokeLapsed())[0], 'the lease to lapse')).toBe('i');
    expect(await store.commit([slice(1, '1')], [ending(1)])).toBe('fenced');
    expect(await store.leases.renew('i', LEASE_MS)).toBeUndefined();
    expect(await store.admit('late')).toEqual({ outcome: 'fenced' });
    expect(await Promise.all([1, 2].map(() => store.runs.closeOut(ending(1), '"end"')))).toEqual([true, false]);
    expect([await store.all('r'), await store.leases.revokeLapsed()]).toEqual([['"end"'], []]);
  });

  test('counts only leased runs against the limits', async () => {
    const store = await withRun(-1);
    await store.leases.take('j', LEASE_MS);
    const admit = async (id, userId) =>
      (await store.admit(id, { instanceId: 'j', userId }, { maxRuns: 2, maxRunsPerUser: 1 })).outcome;
    const outcomes = [await admit('a', 'u'), await admit('b', 'u'), await admit('c', 'v'), await admit('d', 'w')];
    expect(outcomes).toEqual(['admitted', 'too_many_user_runs', 'admitted', 'too_many_runs']);
  });

  test('tells a follower when batches have left the journal', async () => {
    const store = await withRun();
    for (const seq of [1, 2, 3]) await store.commit([slice(seq, `${seq}`)]);
    await store.logs.compact('i', 1);
    const tail = (after) => store.logs.tail('i', after, () => true);
    expect(await tail(1)).toEqual({ batch: 3, isComplete: true, slices: [slice(2, '2', '3')] });
    expect([(await tail(0)).isComplete, (await tail(3)).isComplete]).toEqual([false, true]);
  });

  test('opens again with what it held', async () => {
    const location = await newLocation();
    const first = await open(location);
    await first.leases.take('i', LEASE_MS);
    await first.admit('r');
    await first.commit([slice(1, '1')]);
    expect(await (await open(location)).all('r')).toEqual(['1']);
  });
}
