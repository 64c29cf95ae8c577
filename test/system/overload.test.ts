import { describe, expect, test, vi } from 'vitest';
import { Delivery } from '../../src/runs/delivery.ts';
import { openPostgres } from '../../src/store/postgres.ts';
import { Runs } from '../../src/store/runs.ts';
import { openSqlite } from '../../src/store/sqlite.ts';
import { openStore } from '../../src/store/store.ts';
import { later, scratchFile, until } from '../support/processes.js';
import { numbered, readEvents, startRelay, textOf, times } from '../support/relay.ts';
import { usePostgres } from './cluster.ts';

const postgres = usePostgres();

describe.each([
  ['SQLite', () => scratchFile('relay.db'), openSqlite],
  ['PostgreSQL', () => postgres.createDatabase(), openPostgres],
])('on %s', (_, newLocation, openBackend) => {
  async function open(limits) {
    const location = await newLocation();
    const [store, backend] = [await openStore(location), await openBackend(location)];
    later(() => Promise.all([store.close(), backend.close()]));
    await store.leases.take('i', 60_000);
    const runs = new Runs(backend);
    const usual = { userId: 'u', instanceId: 'i', model: 'm', input: [], title: '', system: [] };
    return {
      store,
      transactions: vi.spyOn(backend, 'exclusively'),
      admit: async (id, fields = {}) => (await runs.admit({ ...usual, id, sessionId: id, ...fields }, limits)).outcome,
    };
  }
  const keyed = (key, requestHash = 'h') => ({ idempotency: { key, requestHash } });

  test('at ten times the limit, the excess gets 429 and the admitted runs are whole', async () => {
    const script = numbered(20);
    // No run ends until every request has its answer.
    const replies = () => answered.then(() => ({ script }));
    const { post, mock } = await startRelay({ replies }, { store: await newLocation(), limits: { maxRuns: 20 } });
    const answered = Promise.all(times(200, () => post({ input: 'q' })));
    const responses = await answered;
    const refused = responses.filter(({ ok }) => !ok);
    expect(refused.map(({ status, headers }) => [status, headers.get('retry-after')])).toEqual(
      times(180, () => [429, '1']),
    );
    const texts = responses.filter(({ ok }) => ok).map((response) => readEvents(response).then(textOf));
    expect(await Promise.all(texts)).toEqual(times(20, () => script.join('')));
    expect(mock.requests).toHaveLength(20);
  });

  test('a flood shares its transactions', async () => {
    const { admit, transactions } = await open({ maxRuns: 1, maxRunsPerUser: 1 });
    await admit('running');
    const outcomes = await Promise.all(times(1000, (at) => admit(`r${at}`, { userId: `u${at}`, ...keyed(`k${at}`) })));
    expect(new Set(outcomes)).toEqual(new Set(['too_many_runs']));
    expect(transactions.mock.calls.length).toBeLessThan(10);
  });

  test("in one user's flood, every other request gets the answer that it would get alone", async () => {
    const { admit } = await open({ maxRuns: 10, maxRunsPerUser: 1 });
    await admit('running', keyed('k'));
    const flood = times(10, (at) => admit(`r${at}`, keyed(`k${at}`)));
    const others = [
      admit('a', keyed('k')),
      admit('b', keyed('k', 'another body')),
      admit('c', { sessionId: 'running' }),
      admit('d', { userId: 'other' }),
    ];
    expect(await Promise.all(flood)).toEqual(times(10, () => 'too_many_user_runs'));
    expect(await Promise.all(others)).toEqual(['repeated', 'key_reused', 'session_busy', 'admitted']);
  });

  test("when another instance's journal has moved on, only the readers that missed something read the store", async () => {
    const { admit, store } = await open({ maxRuns: 10, maxRunsPerUser: 10 });
    const delivery = new Delivery(store, () => 'follower', { trouble: expect.unreachable });
    const [runIds, received] = [times(10, (at) => `r${at}`), []];
    for (const id of runIds) await admit(id);
    const slice = { runId: 'r3', firstSeq: 1, events: ['"missed"'] };
    await store.runs.commit({ instanceId: 'i', batch: 1, leaseMs: 60_000, slices: [slice], endings: [] });
    await store.logs.compact('i');

    const read = vi.spyOn(store.logs, 'read');
    const outlet = { write: ({ events }) => void received.push(...events), end: expect.unreachable };
    for (const run of await Promise.all(runIds.map((id) => store.runs.state(id)))) delivery.add(run, 0, outlet);
    await until(() => received.length > 0, 'the missed event');
    await delivery.close();
    expect([received, read.mock.calls]).toEqual([['"missed"'], [['r3', 0]]]);
  });
});
