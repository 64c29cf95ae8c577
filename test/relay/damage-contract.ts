import { expect, test } from 'vitest';
import { until } from '../support/processes.js';
import { readEvents, startRelay, textOf, times } from '../support/relay.ts';
import { dictate, readAll, startRuns, USER } from '../support/runs.ts';

// Each piece is too large to share a segment, so event N is the segment whose `last_seq` is N.
const script = times(5, (at) => `piece${at} ${'x'.repeat(17_000)}`);
const LOST = "Part of this run's log is lost";

/** A log that is not whole, on any store. `execute` runs SQL in a store. */
export function testDamage(newLocation, execute) {
  const chat = { id: 's', message: { role: 'user', parts: [{ type: 'text', text: 'q' }] } };
  const requests = [
    ['/v1/runs', { input: 'q' }],
    ['/v1/chat/completions', { messages: [{ role: 'user', content: 'q' }], stream: true }],
    ['/v1/chat/completions', { messages: [{ role: 'user', content: 'q' }] }],
    ['/chat/stream', { q: 'q' }],
    ['/api/chat', chat],
  ];

  test.each([
    ['a missing segment', 'delete from tw_segments where last_seq = 4'],
    ['a missing end', 'delete from tw_segments where last_seq >= 4'],
    ['a changed letter', "update tw_segments set events = replace(events, 'piece2', 'piece9')"],
  ])('%s ends a replay in an error that is logged, on every door', async (_, damage) => {
    const store = await newLocation();
    const askAll = ({ send }) =>
      Promise.all(
        requests.map(async ([path, body], at) =>
          (await send('POST', path, body, { 'idempotency-key': `${at}` })).text(),
        ),
      );
    const first = await startRelay({ script }, { store });
    for (const reply of await askAll(first)) expect(reply).toContain('piece4');
    await first.relay.close();
    await execute(store, damage);

    const second = await startRelay(first.mock, { store });
    for (const reply of await askAll(second)) {
      expect(reply).toContain(LOST);
      expect(reply).not.toMatch(/piece[2-9]/);
    }
    const { id } = first.finished[0];
    const events = await readEvents(await second.events(id, '2'));
    expect([textOf(events), events.at(-1).type]).toEqual([script[1], 'error']);
    expect(second.logs.join()).toContain(`the log of run ${id} lacks event 4`);
    expect((await second.client.run(id)).answer.text).toBe(script.join(''));
  });

  test('a run with a gap in its journal shows no answer so far, and is closed out with what precedes it', async () => {
    const store = await newLocation();
    const { relay, finished } = await startRuns(store, { leaseMs: 2000 });
    const { run, say } = await dictate(relay);
    for (const text of ['one ', 'two ', 'three ']) await say(text);
    await execute(store, `delete from tw_journal where entries like '%"two "%'`);
    await expect(readAll(relay, run)).rejects.toThrow(LOST);
    await expect(relay.getRun(USER, run.id)).rejects.toMatchObject({ isDamaged: true });

    await execute(store, 'delete from tw_instances');
    const ended = await until(() => finished[0], 'the run to end');
    expect(ended).toMatchObject({ status: 'interrupted', answer: { text: 'one ' } });
  });
}
