import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startRelay } from '../support/relay.ts';

/** Stores that released versions wrote must open whole. `create` runs a script in a new store. */
export function testUpgrade(create) {
  test('opens a store of format version 1, and goes on with its session', async () => {
    const store = await create(readFileSync(new URL('stores/version-1.sql', import.meta.url), 'utf8'));
    const { client, mock } = await startRelay({ script: 'Third' }, { store, limits: { logRetentionMs: 2 ** 50 } });
    const { title, messages } = await client.history('kept');
    const texts = ['第一个问题', '你好, turn of 1', 'Second', '你好, turn of 3'];
    expect([title, messages.map(({ content }) => content)]).toEqual(['第一个问题', texts]);
    expect((await client.attach(messages[0].run_id).answer()).text).toBe(texts[1]);
    expect((await client.run(messages[0].run_id)).timing).toBeNull();

    const next = client.ask('Go on', { sessionId: 'kept' });
    await next.answer();
    expect(mock.requests[0].body.messages.map(({ content }) => content)).toEqual([...texts, 'Go on']);
    expect((await client.run((await next.started).runId)).timing.points).toEqual([[expect.any(Number), 1]]);
  });
}
