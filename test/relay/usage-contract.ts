import { expect, test } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { later, until } from '../support/processes.js';
import { callerOf, errorOf, readUpTo, startRelay, times } from '../support/relay.ts';
import { dictate, startRuns } from '../support/runs.ts';
import { storeRuns, totalOf, USAGE } from '../support/store.ts';
import { failureOf } from '../support/streams.ts';

const DAY_MS = 86_400_000;
const finishWith = (usage) => async (_, emit) =>
  emit({ type: 'finish', finishReason: 'stop', rawFinishReason: null, usage, sessionId: null });

/** The usage totals, on any store. `execute` runs SQL in a store. */
export function testUsage(newLocation, execute) {
  async function open(location?) {
    const store = await openStore(location ?? (await newLocation()));
    later(store.close);
    return { ...store, total: async () => totalOf(await store.usage.list({}, 1000)) };
  }

  test('counts completed, stopped and failed runs, and marks those with no figure', async () => {
    const failing = finishWith(USAGE);
    const models = {
      paid: finishWith(USAGE),
      silent: async () => {},
      stalled: async (_, emit) => new Promise(() => emit({ type: 'text', text: 'two' })),
      broken: (input, emit) => failing(input, (event) => emit({ ...event, finishReason: 'error' })),
    };
    const { client } = await startRelay({}, { store: await newLocation(), models });
    for (const model of ['paid', 'paid', 'silent']) await client.ask('q', { model }).answer();
    await failureOf(client.ask('q', { model: 'broken' }).answer());
    const { runId } = await readUpTo(client.ask('q', { model: 'stalled' }), 'two');
    const of = async (model) => totalOf((await client.usage({ model })).usage);
    expect(await of('stalled')).toEqual({});
    await client.stop(runId);

    expect(await of('paid')).toEqual({
      ...{ runs: 2, completed: 2, cancelled: 0, failed: 0, interrupted: 0, runs_without_usage: 0 },
      ...{ input_tokens: 200, output_tokens: 40, cached_tokens: 120, reasoning_tokens: 10 },
    });
    expect(await of('silent')).toMatchObject({ runs: 1, completed: 1, runs_without_usage: 1, input_tokens: 0 });
    expect(await of('broken')).toMatchObject({ runs: 1, failed: 1, runs_without_usage: 0, input_tokens: 100 });
    expect(await of('stalled')).toMatchObject({ runs: 1, cancelled: 1, runs_without_usage: 1 });
  });

  test('counts a run that a crash ended once, however many instances close it out', async () => {
    const location = await newLocation();
    const limits = { leaseMs: 2000 };
    const [first, second] = [await startRuns(location, limits), await startRuns(location, limits)];
    await (await dictate(first.relay)).say('one ');
    await execute(location, 'delete from tw_instances');
    await until(() => first.finished[0] ?? second.finished[0], 'the run to end');
    for (const { store } of [first, second])
      expect(totalOf(await store.usage.list({}, 9))).toMatchObject({ runs: 1, interrupted: 1, runs_without_usage: 1 });
  });

  test('counts each run once, though its commit is repeated and instances count at the same time', async () => {
    const location = await newLocation();
    const stores = [await open(location), await open(location), await open(location)];
    const runs = times(250, (at) => ({ id: `r${at}`, userId: `u${at % 3}` }));
    const commit = await storeRuns(stores[0], runs);
    const totals = await Promise.all(stores.map((store) => store.total()));
    await stores[0].runs.commit(commit);
    expect([...totals, await stores[0].total()]).toMatchObject(Array(4).fill({ runs: 250, input_tokens: 25_000 }));
  });

  test.each([
    ['deleting its session', {}, (store) => store.sessions.delete('u', 'r')],
    ['erasing its user', {}, (store) => store.sessions.erase('u')],
    ['the expiry of its session', {}, (store) => store.sessions.expire(-1000)],
    ['the expiry of its log, if it is unlisted,', { isUnlisted: true }, (store) => store.logs.expire(-1000)],
  ])("%s leaves a run's usage, counted before or not", async (_, fields, remove) => {
    const store = await open();
    for (const runs of [1, 2]) {
      await storeRuns(store, [{ id: 'r', ...fields }]);
      if (runs === 2) await store.total();
      await remove(store);
      expect(await store.runs.state('r')).toBeUndefined();
      expect(await store.total()).toMatchObject({ runs, output_tokens: 20 * runs });
    }
  });

  test('takes a nonsensical or garbled figure for none, and goes on counting', async () => {
    const location = await newLocation();
    const store = await open(location);
    const bad = [-1, 0.5, 1e30, '7', null].map((inputTokens, at) => ({
      id: `r${at}`,
      usage: { inputTokens, outputTokens: 1, cachedTokens: inputTokens },
    }));
    await storeRuns(store, [...bad, { id: 'garbled' }, { id: 'good' }]);
    await execute(location, "update tw_runs set usage = '{' where id = 'garbled'");
    expect(await store.total()).toMatchObject({
      ...{ runs: 7, runs_without_usage: 6 },
      ...{ input_tokens: 100, output_tokens: 25, cached_tokens: 60 },
    });
  });

  test('divides runs at midnight UTC, filters them, and pages', async () => {
    const location = await newLocation();
    const store = await open(location);
    const midnight = Date.UTC(2026, 2, 1);
    const runs = [-1, 0, DAY_MS - 1, DAY_MS].flatMap((ms, at) =>
      ['ann', '李'].flatMap((userId) =>
        ['a', 'b'].map((model) => ({ id: `${at}${userId}${model}`, userId, model, ms })),
      ),
    );
    await storeRuns(store, runs);
    const moves = runs.map(({ id, ms }) => `update tw_runs set ended_at = ${midnight + ms} where id = '${id}'`);
    await execute(location, moves.join(';'));
    const { client, send } = await startRelay({}, { store: location });

    const { usage } = await client.usage({ userId: '李', model: 'b' });
    expect(usage.map(({ day, user_id, model, runs }) => `${day} ${user_id} ${model} ${runs}`)).toEqual([
      '2026-02-28 李 b 1',
      '2026-03-01 李 b 2',
      '2026-03-02 李 b 1',
    ]);
    expect(totalOf((await client.usage({ from: '2026-03-01', to: '2026-03-01' })).usage).runs).toBe(8);
    const pages = [await client.usage({ limit: 3 })];
    while (pages.at(-1).next_cursor) pages.push(await client.usage({ limit: 3, cursor: pages.at(-1).next_cursor }));
    expect(pages.map((page) => page.usage.length)).toEqual([3, 3, 3, 3]);
    expect(pages.flatMap((page) => page.usage)).toEqual((await client.usage()).usage);

    const lastDay = await client.usage({ from: '2026-03-02', cursor: pages[0].next_cursor });
    expect(lastDay.usage.map(({ day }) => day)).toEqual(Array(4).fill('2026-03-02'));

    const forged = Buffer.from('{"day":"2026-03-01","user_id":"\\u0000","model":"a"}').toString('base64url');
    const queries = [
      'from=2026-02-30',
      'to=now',
      'limit=1001',
      'cursor=x',
      `cursor=${forged}`,
      'model=%00',
      'user=ann',
    ];
    for (const query of [...queries, 'user_id='])
      expect(await errorOf(send('GET', `/v1/usage?${query}`))).toMatchObject({
        status: 400,
        field: query.split('=')[0],
      });
  });

  test("a user sees their own usage, and others' only with the scope", async () => {
    const scopes = { ann: undefined, bob: 'all', admin: ['tokenwire:usage'] };
    const authenticate = ({ headers }) => {
      const id = headers.authorization.slice('Bearer '.length);
      return { id, scopes: scopes[id] };
    };
    const { url } = await startRelay({}, { store: await newLocation(), authenticate });
    const [ann, bob, admin] = Object.keys(scopes).map((id) => callerOf(url, id).client);
    for (const client of [ann, bob]) await client.ask('q').answer();
    const seenBy = async (client, options?) => (await client.usage(options)).usage.map((row) => row.user_id);

    expect(await Promise.all([ann, bob, admin].map((client) => seenBy(client)))).toEqual([
      ['ann'],
      ['bob'],
      ['ann', 'bob'],
    ]);
    for (const client of [ann, admin]) expect(await seenBy(client, { userId: 'ann' })).toEqual(['ann']);
    expect(await failureOf(seenBy(bob, { userId: 'ann' }))).toMatchObject({ status: 403 });
    const { next_cursor: cursor } = await admin.usage({ limit: 1 });
    expect(await seenBy(ann, { cursor })).toEqual([]);
  });
}
