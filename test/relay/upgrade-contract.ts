import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startRelay } from '../support/relay.ts';
import { totalOf } from '../support/store.ts';
import { failureOf } from '../support/streams.ts';

/** Stores that released versions wrote must open whole. `create` runs a script in a new store. */
export function testUpgrade(create) {
  async function open(version) {
    const store = await create(readFileSync(new URL(`stores/version-${version}.sql`, import.meta.url), 'utf8'));
    return startRelay({ script: 'Third' }, { store, limits: { logRetentionMs: 2 ** 50, leaseMs: 2000 } });
  }

  test.each([
    [1, null],
    [2, expect.objectContaining({ stalls: [] })],
  ])('opens a store of format version %i, and goes on with its session', async (version, timing) => {
    const { client, mock } = await open(version);
    const { title, messages } = await client.history('kept');
    const texts = ['第一个问题', '你好, turn of 1', 'Second', '你好, turn of 3'];
    expect([title, messages.map(({ content }) => content)]).toEqual(['第一个问题', texts]);
    for (const at of [1, 3]) expect((await client.attach(messages[at].run_id).answer()).text).toBe(texts[at]);
    const parts = [{ type: 'text', text: texts[1] }];
    expect(messages[1].parts).toEqual(parts);
    expect(await client.run(messages[0].run_id)).toMatchObject({ timing, answer: { parts } });
    expect((await client.sessions({ search: '问题' })).sessions).toMatchObject([{ id: 'kept' }]);

    const next = client.ask('Go on', { sessionId: 'kept' });
    await next.answer();
    expect(mock.requests[0].body.messages.map(({ content }) => content)).toEqual([...texts, 'Go on']);
    expect((await client.run((await next.started).runId)).timing.points).toEqual([[expect.any(Number), 1]]);
  });

  test.each([
    [1, { completed: 2, runs_without_usage: 2, input_tokens: 0, output_tokens: 0 }],
    [2, { completed: 2, input_tokens: 2, output_tokens: 4 }],
  ])('counts the runs of format version %i, even if their session is deleted first', async (version, counts) => {
    const { client } = await open(version);
    await client.deleteSession('kept');
    expect(totalOf((await client.usage()).usage)).toMatchObject(counts);
  });

  test('closes out the run that a crash left in the journal of format version 2', async () => {
    const { client } = await open(2);
    const [{ run_id }] = (await client.history('crashed')).messages;
    const failure = await failureOf(client.attach(run_id).answer());
    expect(failure).toMatchObject({ code: 'interrupted', partial: { text: 'one two ' } });
    expect(await client.run(run_id)).toMatchObject({ status: 'interrupted', answer: { text: 'one two ' } });
  });
}
