import { expect, test } from 'vitest';
import { eraseUser } from '../../src/runs/erasure.ts';
import { Sessions } from '../../src/store/sessions.ts';
import { openStore } from '../../src/store/store.ts';
import { later, until } from '../support/processes.js';
import { callerOf, errorOf, readUpTo, SECRET, STALL, startRelay, times, tokenFor } from '../support/relay.ts';
import { ask, dictate, readAll, startRuns, USER } from '../support/runs.ts';
import { openBackend, storeRuns, totalOf } from '../support/store.ts';
import { failureOf } from '../support/streams.ts';

const idsOf = (sessions) => sessions.map(({ id }) => id);

/** Renaming, searching, erasing and expiring sessions, on any store. `dump` gives all that one holds, as text. */
export function testSessionUpkeep(newLocation, dump, execute) {
  async function open() {
    const location = await newLocation();
    const store = await openStore(location);
    later(store.close);
    return { location, store };
  }

  async function startWithUsers(mock, store) {
    const relay = await startRelay(mock, { store, jwt: { secret: SECRET } });
    const [own, other] = await Promise.all(['u', 'other'].map(async (id) => callerOf(relay.url, await tokenFor(id))));
    return { ...relay, own, other };
  }

  test('a new title stays through later turns, moves nothing, and is for its owner to give', async () => {
    const { own, other } = await startWithUsers({}, await newLocation());
    for (const sessionId of ['a', 'b']) await own.client.ask('q', { sessionId }).answer();
    const [b, a] = (await own.client.sessions()).sessions;
    const title = "新的 \0\ud800 <b>'";
    expect(await own.client.renameSession('a', ` ${title} `)).toEqual({ ...a, title });
    expect(await failureOf(other.client.renameSession('a', 'mine'))).toMatchObject({ status: 404 });
    expect((await own.client.sessions()).sessions).toEqual([b, { ...a, title }]);
    await own.client.ask('more', { sessionId: 'a' }).answer();
    expect((await own.client.history('a')).title).toBe(title);

    for (const body of [{}, { title: ' ' }, { title: 7 }, { title: 'x'.repeat(201) }])
      expect(await errorOf(own.send('PATCH', '/v1/sessions/a', body))).toMatchObject({ status: 400, field: 'title' });
  });

  test('finds titles in any script and case, and takes every sign as plain text', async () => {
    const { location, store } = await open();
    const titles = [
      '季度销售 Report',
      'ÉTÉ Straße',
      'ΟΔΟΣΑ',
      '100% a_b',
      'say "hi" \\ there',
      'ＳＱＬ 入门',
      '100 axb',
    ];
    const runs = titles.map((title, at) => ({ id: `s${at}`, title }));
    await storeRuns(store, [...runs, { id: 'theirs', userId: 'other', title: '销售 report' }]);
    const { own } = await startWithUsers({}, location);
    const searches = [
      ...[
        ['销售', 0],
        ['rEPORT', 0],
        ['été strasse', 1],
        ['οδος', 2],
        ['0%', 3],
        ['%', 3],
        ['a_b', 3],
      ],
      ...[['"', 4], ['\\', 4], ['sql 入', 5], ['\0'], ['none']],
    ];
    for (const [search, ...found] of searches)
      expect(idsOf((await own.client.sessions({ search })).sessions), search).toEqual(found.map((at) => `s${at}`));
    expect(await failureOf(own.client.sessions({ search: 'x'.repeat(201) }))).toMatchObject({ status: 400 });
  });

  test('pages a search through more titles than one read holds', async () => {
    const { location, store } = await open();
    const runs = times(1100, (at) => ({ id: `s${1000 + at}`, userId: 'local', title: at % 333 ? 'hay' : 'needle' }));
    await storeRuns(store, runs);
    const { client } = await startRelay({}, { store: location });
    const first = await client.sessions({ search: 'needle', limit: 3 });
    const second = await client.sessions({ search: 'needle', limit: 3, cursor: first.next_cursor });
    expect([idsOf(first.sessions), idsOf(second.sessions), second.next_cursor]).toEqual([
      ['s1999', 's1666', 's1333'],
      ['s1000'],
      null,
    ]);
  });

  test("erasure stops a user's runs on any instance, and leaves none of their text, and all of others'", async () => {
    const { location, store } = await open();
    const runs = times(160, (at) => ({
      id: `r${at}`,
      userId: at % 4 ? 'u' : 'other',
      title: `<r${at} title>`,
      input: [{ role: 'user', content: `<r${at} input>` }],
      isUnlisted: at % 5 === 0,
    }));
    await storeRuns(store, runs);
    const here = await startWithUsers(STALL, location);
    const there = await startWithUsers(here.mock, location);
    await here.own.client.renameSession('r1', 'PRIVATE name');
    const going = [here, there].map(({ own }) => own.client.ask('PRIVATE question'));
    for (const stream of going) await readUpTo(stream, 'two');
    const spared = await readUpTo(here.other.client.ask('q'), 'two');

    for (const path of ['/v1/sessions', '/v1/sessions?all=false'])
      expect(await errorOf(here.own.send('DELETE', path))).toMatchObject({ status: 400, field: 'all' });
    await here.own.client.eraseSessions();
    expect(await Promise.all(here.mock.requests.slice(0, 2).map(({ closed }) => closed))).toEqual(
      Array(2).fill('disconnected'),
    );
    const held = await dump(location);
    const others = runs.filter(({ userId }) => userId === 'other');
    expect(held.includes('PRIVATE')).toBe(false);
    expect(runs.filter(({ id }) => held.includes(`<${id} `))).toEqual(others);
    expect(runs.filter(({ id }) => held.includes(`<${id} event>`))).toEqual(others);
    expect((await there.own.client.sessions()).sessions).toEqual([]);
    expect((await here.other.client.run(spared.runId)).status).toBe('running');
    expect(totalOf((await here.own.client.usage()).usage)).toMatchObject({ runs: 122, cancelled: 2 });
    await here.own.client.eraseSessions();
  });

  test('an erasure that meets a run which will not stop erases the rest, and says so', async () => {
    const { relay, store } = await startRuns(await newLocation());
    await storeRuns(store, [{ id: 'ended' }]);
    const { run } = await dictate(relay);
    await expect(eraseUser(store.sessions, USER.id, async () => false)).rejects.toMatchObject({ code: 'session_busy' });
    expect(idsOf(await store.sessions.list(USER.id, 9))).toEqual([run.sessionId]);
  });

  test('expires a long session in steps, and spares what is left of it once it is used again', async () => {
    const { location, store } = await open();
    const input = [{ role: 'user', content: 'x'.repeat(300_000) }];
    for (const at of [1, 2, 3, 4, 5]) await storeRuns(store, [{ id: `r${at}`, sessionId: 's', input }]);
    const age = 'update tw_sessions set updated_at = 1; update tw_runs set ended_at = 1';
    await execute(location, age);
    expect(await store.sessions.expire(60_000)).toBe(true);
    await storeRuns(store, [{ id: 'r6', sessionId: 's' }]);
    expect(await store.sessions.expire(60_000)).toBe(false);
    expect(idsOf(await store.sessions.turns('u', 's', 9))).toEqual(['r3', 'r4', 'r5', 'r6']);
    expect(await store.sessions.delete('u', 's')).toBe('deleted');
    expect(await store.sessions.list('u', 9)).toEqual([]);
  });

  test.each([
    ['a run under way', (sessions) => sessions.delete('u', 's'), false],
    ['a run that has ended', (sessions) => sessions.expire(60_000), true],
  ])('a session that gets %s just before the locks are taken keeps its turns', async (_, remove, hasEnded) => {
    const { location, store } = await open();
    const { instanceId } = await storeRuns(store, [{ id: 'old', sessionId: 's' }]);
    await execute(location, 'update tw_sessions set updated_at = 1; update tw_runs set ended_at = 1');
    const backend = await openBackend(location);
    const run = { id: 'new', userId: 'u', sessionId: 's', instanceId, model: 'm', input: [], title: '', system: [] };
    let asked;
    const exclusively = async (locks, work) => {
      asked ??= hasEnded
        ? storeRuns(store, [{ id: 'new', sessionId: 's' }])
        : store.runs.admit(run, { maxRuns: 9, maxRunsPerUser: 9 });
      await asked;
      return backend.exclusively(locks, work);
    };
    await remove(new Sessions({ ...backend, exclusively }, store.reads));
    expect(idsOf(await store.sessions.turns('u', 's', 9))).toEqual(['old', 'new']);
  });

  test("a session's age counts from the end of its last answer", async () => {
    const { location, store } = await open();
    await storeRuns(store, [{ id: 'long' }, { id: 'old' }]);
    await execute(location, "update tw_sessions set updated_at = 1; update tw_runs set ended_at = 1 where id = 'old'");
    while (await store.sessions.expire(60_000));
    expect(idsOf(await store.sessions.list('u', 9))).toEqual(['long']);
  });

  test('with sessionRetentionMs, an idle session goes by itself, and one with a run under way stays', async () => {
    const location = await newLocation();
    const { relay } = await startRuns(location, { sessionRetentionMs: 200 });
    const { run } = await dictate(relay);
    await readAll(relay, await ask(relay, async () => {}, { messages: [{ role: 'user', content: 'PRIVATE' }] }));
    await until(async () => !(await dump(location)).includes('PRIVATE'), 'the session to go');
    expect(idsOf(await relay.sessions.list(USER.id, 9))).toEqual([run.sessionId]);
  });
}
