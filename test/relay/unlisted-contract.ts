import { expect, test } from 'vitest';
import { until } from '../support/processes.js';
import { ask, readAll, startRuns, USER } from '../support/runs.ts';

const messages = [
  { role: 'system', content: 'PRIVATE rules' },
  { role: 'user', content: 'PRIVATE question' },
];

/** Runs that keep no prompt, on any store. `dump` gives everything that a store holds, as text. */
export function testUnlisted(newLocation, dump) {
  test('stores no prompt and no session, can be read and stopped, and goes with its log', async () => {
    const location = await newLocation();
    const { relay, finished } = await startRuns(location, { logRetentionMs: 500 });
    let prompt;
    const producer = async (input, emit) => {
      prompt = input.messages;
      emit({ type: 'text', text: 'the REPLY' });
      await new Promise(() => {});
    };
    const run = await ask(relay, producer, { messages, isUnlisted: true });
    await until(async () => (await relay.getRun(USER, run.id)).answer.text === 'the REPLY', 'the reply');
    const held = await dump(location);
    expect([held.includes('REPLY'), held.includes('PRIVATE'), prompt]).toEqual([true, false, messages]);
    expect(await relay.sessions.list(USER.id, 10)).toEqual([]);

    const reading = readAll(relay, run);
    expect(await relay.stop(run)).toBe(true);
    expect((await reading).map(({ type }) => type)).toEqual(['start', 'text', 'error']);
    expect(finished).toMatchObject([{ status: 'cancelled', input: messages }]);
    await until(async () => !(await dump(location)).includes('REPLY'), 'the reply to go');
    await expect(relay.findRun(USER, run.id)).rejects.toMatchObject({ code: 'not_found' });
  });

  test("is no part of a session that later takes its session's id", async () => {
    const { relay } = await startRuns(await newLocation());
    const first = await ask(relay, async () => {}, { messages, isUnlisted: true });
    await readAll(relay, first);
    expect(await relay.sessions.lastRun(USER.id, first.sessionId)).toBeUndefined();
    const second = await ask(relay, async () => {}, { sessionId: first.sessionId });
    expect(await relay.sessions.turns(USER.id, first.sessionId, 10)).toMatchObject([{ id: second.id, turn: 1 }]);
  });
}
