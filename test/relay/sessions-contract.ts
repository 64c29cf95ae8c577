import { expect, test } from 'vitest';
import { callerOf, readEvents, readUpTo, SECRET, STALL, startRelay, tokenFor } from '../support/relay.ts';
import { failureOf } from '../support/streams.ts';

const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });

/** Sessions over HTTP, on any store. `dump` gives everything that a store holds, as text. */
export function testSessions(newLocation, dump) {
  async function start(mock, options = {}) {
    const store = await newLocation();
    const relay = await startRelay(mock, { store, ...options });
    const say = (input, sessionId = 's') =>
      relay.client
        .ask(input, { sessionId })
        .answer()
        .catch(({ partial }) => partial);
    return { ...relay, store, say, prompt: () => relay.mock.requests.at(-1).body.messages };
  }

  test('builds a prompt without reasoning, failures, unanswered calls or what precedes the marker', async () => {
    const { say, prompt } = await start({
      replies: [
        { script: [{ reasoning: 'hm' }, 'plan __REPLY_', 'START__first'] },
        { status: 400 },
        { script: ['half', 'lost'], fault: { kind: 'error', afterEvents: 1 } },
        { script: ['calling', { toolCall: { name: 'f', arguments: '{}' } }] },
        {},
      ],
    });
    expect((await say([{ role: 'system', content: 'Be brief' }, user('1')])).text).toBe('plan __REPLY_START__first');
    for (const question of ['2', '3', '4', '5']) await say(question);
    expect(prompt()).toEqual([
      { role: 'system', content: 'Be brief' },
      ...[user('1'), assistant('first'), user('3'), assistant('half'), user('4'), assistant('calling'), user('5')],
    ]);
  });

  test('keeps the newest turns that fit, and never parts a tool result from its call', async () => {
    const toolCall = { id: 't', name: 'f', arguments: 'x'.repeat(300) };
    const replies = [{ script: 'a' }, { script: [{ toolCall }] }, { script: 'b' }];
    const { say, prompt } = await start({ replies }, { limits: { maxHistoryChars: 200 } });
    await say('1');
    await say('2');
    await say([{ role: 'tool', tool_call_id: 't', content: 'result' }]);
    expect(prompt()).toMatchObject([user('2'), { tool_calls: [{ id: 't' }] }, { role: 'tool' }]);
    await say('4');
    await say('5');
    expect(prompt()).toEqual([user('4'), assistant('b'), user('5')]);
    await say('x'.repeat(1000));
    await say('About that');
    expect(prompt()).toEqual([user('x'.repeat(1000)), assistant('b'), user('About that')]);
  });

  test('pages sessions and history, with the answer so far', async () => {
    const { say, client, send } = await start({ replies: [...Array(5).fill({ script: 'ok' }), STALL] });
    for (const id of ['a', 'b', 'c', 'c', 'c']) await say(`  About\n${id}`, id);
    await readUpTo(client.ask('last', { sessionId: 'c' }), 'two');

    const first = await client.sessions({ limit: 2 });
    const second = await client.sessions({ limit: 2, cursor: first.next_cursor });
    expect([...first.sessions, ...second.sessions].map(({ title }) => title)).toEqual([
      'About c',
      'About b',
      'About a',
    ]);
    const newest = await client.history('c', { limit: 3 });
    const oldest = await client.history('c', { limit: 3, cursor: newest.next_cursor });
    expect(newest.messages.slice(-2)).toMatchObject([user('last'), { ...assistant('one two '), status: 'running' }]);
    expect([newest.messages.length, oldest.messages.length, oldest.next_cursor, second.next_cursor]).toEqual([
      6,
      2,
      null,
      null,
    ]);
    for (const query of ['limit=0', 'limit=x', 'cursor=zz'])
      expect((await send('GET', `/v1/sessions?${query}`)).status).toBe(400);
  });

  test('deletion stops the run, and leaves none of its text among that of other sessions', async () => {
    const replies = ({ body }) => {
      const { content } = body.messages.at(-1);
      return content.endsWith('stall') ? STALL : { script: Array(1 + (content.length % 30)).fill(content) };
    };
    const { client, mock, store } = await start({ replies });
    const ids = Array.from({ length: 60 }, (_, at) => `s${at}`);
    const mark = (id) => `<${id} secret>`;
    for (let turn = 1; turn <= 3; turn++) {
      const ask = (id, at) =>
        client.ask(mark(id).repeat(1 + ((at * turn * 7) % 40)), { sessionId: id, idempotencyKey: mark(id) + turn });
      await Promise.all(ids.map((id, at) => ask(id, at).answer()));
    }
    const running = client.ask(`${mark('s0')} stall`, { sessionId: 's0' });
    const { runId } = await readUpTo(running, 'two');

    const doomed = ids.filter((_, at) => at % 4 !== 3);
    for (const id of doomed) await client.deleteSession(id);
    expect(await mock.requests.at(-1).closed).toBe('disconnected');
    expect((await failureOf(running.answer())).code).toBe('aborted');
    const calls = [client.run(runId), client.history('s0'), client.deleteSession('s0')];
    expect(await Promise.all(calls.map(failureOf))).toMatchObject(Array(3).fill({ status: 404 }));
    const held = await dump(store);
    expect(ids.filter((id) => held.includes(mark(id)))).toEqual(ids.filter((id) => !doomed.includes(id)));
  });

  test("one user can never read, stop, continue or delete another's", async () => {
    const { url, mock } = await start({ replies: [STALL, {}] }, { jwt: { secret: SECRET } });
    const [owner, other] = await Promise.all(['owner', 'other'].map(async (id) => callerOf(url, await tokenFor(id))));
    const { runId } = await readUpTo(owner.client.ask('private', { sessionId: 's', idempotencyKey: 'k' }), 'two');
    for (const route of [
      `GET /v1/runs/${runId}`,
      `GET /v1/runs/${runId}/events`,
      `POST /v1/runs/${runId}/cancel`,
      'GET /v1/sessions/s',
      'DELETE /v1/sessions/s',
    ]) {
      expect((await other.send(...route.split(' '))).status, route).toBe(404);
    }
    expect((await other.client.sessions()).sessions).toEqual([]);
    expect((await other.post({ input: 'q', user_id: 'owner' })).status).toBe(403);

    const [started] = await readEvents(
      await other.post({ input: 'private', session_id: 's' }, { 'idempotency-key': 'k' }),
    );
    expect(started.runId).not.toBe(runId);
    expect(mock.requests[1].body.messages).toEqual([user('private')]);
    await other.client.deleteSession('s');
    expect((await owner.client.run(runId)).status).toBe('running');
  });
}
