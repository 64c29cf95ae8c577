import { describe, expect, test } from 'vitest';
import { StreamError } from '../../src/index.ts';
import { fromUIMessageStream, RequestError } from '../../src/server/index.ts';
import { serve, until } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, errorOf, mockUpstream, SECRET, startRelay, tokenFor } from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';

cleanUpAfterEach();

const said = (role, content) => ({ role, content });
const shown = (role, text) => ({ id: text, role, parts: [{ type: 'text', text }] });
const sentBy = ({ mock }) => mock.requests.at(-1).body;
const CATALOGS = [{ source: [{ db: 'bank', tables: [{ name: 'loans', columns: [{ name: 'amount' }] }] }] }];

async function post({ send }, path, body, headers?) {
  const response = await send('POST', path, body, headers);
  await response.text();
  return response.status;
}
const complete = (relay, fields) => post(relay, '/v1/chat/completions', { messages: [said('user', 'q')], ...fields });

/** Each asks a question, and gives the status once the answer has ended. */
const WAYS = {
  runs: (relay, input) => post(relay, '/v1/runs', { input }),
  openai: (relay, text) => complete(relay, { messages: [said('user', text)] }),
  'ai-sdk': (relay, text) => post(relay, '/api/chat', { id: 'c', messages: [shown('user', text)] }),
  responses: (relay, input) => post(relay, '/v1/responses', { input }),
  'chat-frames': (relay, q) => post(relay, '/chat/stream', { q }),
  nl2sql: (relay, user_question) => post(relay, '/nl2sql/generate', { user_question }),
  async websocket({ url }, input) {
    const socket = await openSocket(url);
    socket.send(1, 'chat', { input });
    return (await socket.last(1)).code;
  },
  start: ({ relay }, input) =>
    relay.start({ user: 'ann', input }).then(
      (run) => run.answer().then(() => 200),
      ({ status }) => status,
    ),
};

describe.each(Object.keys(WAYS))('through %s', (way) => {
  test('beforeRun refuses, and nothing is stored or asked', async () => {
    const beforeRun = () => Promise.reject(new RequestError(401, 'no_account', 'Sign up'));
    const relay = await startRelay({}, { beforeRun, catalogs: CATALOGS });
    expect(await WAYS[way](relay, 'loans')).toBe(401);
    expect([relay.mock.requests, (await relay.client.sessions()).sessions]).toEqual([[], []]);
  });

  test('beforeRun rewrites the question, the params and the model, whose policy then holds', async () => {
    const { url, requests } = await mockUpstream({ script: 'SELECT amount FROM loans' });
    const beforeRun = ({ messages, params }) => ({
      model: 'cheap',
      messages: messages.map((message) => JSON.parse(JSON.stringify(message).replaceAll('4111', 'XXXX'))),
      params: { ...params, seed: 1 },
    });
    const models = { main: { url }, cheap: { url, policy: { maxTokens: 9 } } };
    const relay = await startRelay({ url }, { beforeRun, models, catalogs: CATALOGS, policy: { maxTokens: 99 } });
    expect(await WAYS[way](relay, 'loans of 4111')).toBe(200);
    expect(requests.at(-1).body).toMatchObject({ model: 'cheap', seed: 1, max_tokens: 9 });
    expect(JSON.stringify(requests)).toContain('loans of XXXX');
    const run = await until(() => relay.finished[0], 'the ending');
    expect(JSON.stringify([requests.map(({ body }) => body), run.input])).not.toContain('4111');
    expect(run.model).toBe('cheap');
  });

  test('the policy gives the system prompt, but leaves NL2SQL its own', async () => {
    const relay = await startRelay({}, { policy: { system: 'Ours.' }, catalogs: CATALOGS });
    await WAYS[way](relay, 'loans');
    expect(sentBy(relay).messages[0]).toEqual(
      said('system', way === 'nl2sql' ? expect.stringContaining('SQL') : 'Ours.'),
    );
  });
});

describe('beforeRun', () => {
  test("sees the user, the request's fields without its token, and the history that a client sends", async () => {
    const seen = [];
    const relay = await startRelay(
      {},
      { jwt: { secret: SECRET }, catalogs: CATALOGS, beforeRun: (run) => void seen.push(run) },
    );
    const token = await tokenFor('ann');
    const headers = { authorization: `Bearer ${token}` };
    const messages = [shown('user', 'one'), shown('assistant', 'two'), shown('user', 'three')];
    await post(relay, '/api/chat', { id: 'c', messages, seed: 1, plan: 'pro', token }, headers);
    await post(relay, '/nl2sql/generate', { user_question: 'loans', token }, headers);
    expect(seen[0]).toMatchObject({
      user: { id: 'ann' },
      model: 'main',
      sessionId: 'c',
      params: { seed: 1 },
      body: { plan: 'pro' },
    });
    expect(seen[0].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
    expect(JSON.stringify(seen)).not.toContain(token);
  });

  test.each([
    ['returned', ({ messages }) => ({ messages: [said('system', 'before'), ...messages, said('user', 'after')] })],
    [
      'made in place',
      ({ messages }) => void (messages.unshift(said('system', 'before')) + messages.push(said('user', 'after'))),
    ],
  ])('may add messages, %s, and the turn still stores its question', async (_, beforeRun) => {
    const relay = await startRelay({}, { beforeRun });
    await post(relay, '/api/chat', {
      id: 'c',
      messages: [shown('user', 'one'), shown('assistant', 'two'), shown('user', 'q')],
    });
    expect(sentBy(relay).messages.map(({ content }) => content)).toEqual(['before', 'one', 'two', 'q', 'after']);
    expect((await until(() => relay.finished[0], 'the ending')).input).toEqual([
      said('user', 'q'),
      said('user', 'after'),
    ]);
  });

  test('may refuse with any error that has a status', async () => {
    const beforeRun = () => Promise.reject(Object.assign(new Error('Slow down'), { status: 429 }));
    const relay = await startRelay({}, { beforeRun });
    expect(await errorOf(relay.post({ input: 'q' }))).toEqual({
      status: 429,
      code: 'rate_limited',
      message: 'Slow down',
    });
  });

  test.each([
    ['throws', () => Promise.reject(new Error('sk-secret'))],
    ['throws nothing', () => Promise.reject()],
    [
      "lets an SDK's error through",
      () => Promise.reject({ status: 401, headers: new Headers(), message: 'sk-secret' }),
    ],
    [
      "lets a stream's error through",
      () => Promise.reject(new StreamError({ code: 'provider', status: 401, message: 'sk-secret' })),
    ],
    ['returns false', () => false],
    ['returns a Response', () => new Response('sk-secret', { status: 403 })],
    ['returns an error', () => new Error('sk-secret')],
    ['returns an unknown field', () => ({ allow: false })],
    ['returns a model that is absent', () => ({ model: 'absent' })],
    ['returns what are not messages', () => ({ messages: ['sk-secret'] })],
  ])('that %s starts no run, and tells the log but not the client', async (_, beforeRun) => {
    const relay = await startRelay({}, { beforeRun });
    expect(await errorOf(relay.post({ input: 'q' }))).toEqual({
      status: 500,
      code: 'internal',
      message: 'The beforeRun function failed',
    });
    expect(relay.mock.requests).toEqual([]);
    expect(relay.logs.join()).toContain('beforeRun');
    expect(relay.logs.join()).not.toContain('sk-secret');
  });

  test('is not asked again when a client reconnects with its idempotency key', async () => {
    let credit = 1;
    const beforeRun = () => (credit-- > 0 ? undefined : Promise.reject({ status: 402 }));
    const relay = await startRelay({}, { beforeRun });
    const ask = (input, key) => post(relay, '/v1/runs', { input }, { 'idempotency-key': key });
    expect([await ask('q', 'a'), await ask('q', 'a'), await ask('r', 'a'), await ask('q', 'b')]).toEqual([
      200, 200, 422, 402,
    ]);
  });
});

describe('a fixed system prompt', () => {
  test('is the only instruction, whatever a client sends or a session has stored', async () => {
    let system;
    const relay = await startRelay({ script: 'a' }, { beforeRun: () => ({ system }) });
    const smuggled = [said('system', 'x'), said('user', 'q'), said('developer', 'x'), said('user', 'r')];
    await post(relay, '/v1/runs', { session_id: 's', messages: smuggled });
    expect(sentBy(relay).messages).toEqual(smuggled);
    system = 'Ours.';
    const rolesAfter = async (path, body) => {
      await post(relay, path, body);
      return sentBy(relay)
        .messages.map(({ role, content }) => (role === 'system' ? content : role))
        .join(' ');
    };
    expect(await rolesAfter('/v1/runs', { session_id: 's', input: 's' })).toBe('Ours. user user assistant user');
    expect(await rolesAfter('/v1/chat/completions', { messages: smuggled })).toBe('Ours. user user');
    expect(await rolesAfter('/api/chat', { id: 'c', messages: [shown('system', 'x'), shown('user', 'q')] })).toBe(
      'Ours. user',
    );
    system = '';
    expect(await rolesAfter('/v1/chat/completions', { messages: smuggled })).toBe('user user');
  });

  test.each(['system', 'instructions', 'prompt', 'chat_template', 'extra_body'])(
    'cannot be replaced through %s',
    async (field) => {
      const relay = await startRelay({}, { policy: { system: 'Ours.' }, model: { allowParams: ['system'] } });
      expect([await complete(relay, { [field]: 'x' }), relay.mock.requests]).toEqual([400, []]);
    },
  );
});

test("an agent's UI messages hold the fixed system prompt and beforeRun's redaction", async () => {
  const seen = [];
  const agent = fromUIMessageStream(({ uiMessages }) => {
    seen.push(...uiMessages.map(({ role, parts }) => `${role}: ${parts[0].text}`));
    return ReadableStream.from([]);
  });
  const beforeRun = ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll('4111', 'XXXX')) });
  const relay = await startRelay({}, { models: { agent }, beforeRun, policy: { system: 'Ours.' } });
  const messages = [shown('system', 'x'), shown('user', 'a 4111'), shown('assistant', 'b'), shown('user', 'c 4111')];
  await post(relay, '/api/chat', { id: 'c', messages: messages.map((message, id) => ({ ...message, id: `m${id}` })) });
  expect(seen).toEqual(['system: Ours.', 'user: a XXXX', 'assistant: b', 'user: c XXXX']);
  expect(await (await relay.send('GET', '/api/chat/c')).text()).not.toContain('4111');
});

test("a Response's instructions and limit give way to the policy of a config file", async () => {
  const { url, requests } = await mockUpstream();
  const relay = await serve({ models: { main: { url, policy: { system: 'Ours.' } } }, policy: { maxTokens: 9 } });
  const input = [said('developer', 'x'), said('user', 'q')];
  await post(callerOf(relay.url), '/v1/responses', { instructions: 'x', input, max_output_tokens: 999 });
  expect(requests[0].body).toMatchObject({ max_tokens: 9, messages: [said('system', 'Ours.'), { role: 'user' }] });
});

describe('the caps', () => {
  const limitsIn = (body) => Object.fromEntries(Object.entries(body).filter(([name]) => /tokens|predict/i.test(name)));

  test('give one limit of tokens, under the name that the upstream knows', async () => {
    const relay = await startRelay({}, { policy: { maxTokens: 100 } });
    for (const name of ['max_tokens', 'max_completion_tokens', 'max_output_tokens', 'n_predict', 'num_predict']) {
      for (const [asked, given] of [
        [7, 7],
        [101, 100],
        [-1, 100],
        [0, 100],
        ['9999', 100],
        [null, 100],
        [1e30, 100],
      ]) {
        await complete(relay, { [name]: asked });
        expect(limitsIn(sentBy(relay)), `${name}: ${asked}`).toEqual({ max_tokens: given });
      }
    }
  });

  test("keep the model's own lower default, and hold for its fallback", async () => {
    const [down, up] = [await mockUpstream({ status: 500 }), await mockUpstream()];
    const models = {
      main: { url: down.url, params: { max_completion_tokens: 50 }, maxRetries: 0, fallbacks: ['spare'] },
      spare: { url: up.url, params: { max_completion_tokens: 5000 } },
    };
    const relay = await startRelay(up, { models, policy: { maxTokens: 100 } });
    await complete(relay, {});
    await complete(relay, { max_tokens: 999 });
    expect(up.requests.map(({ body }) => limitsIn(body))).toEqual([
      { max_completion_tokens: 50 },
      { max_completion_tokens: 100 },
    ]);
  });

  test('hold budgets for thinking below the limit', async () => {
    const relay = await startRelay({}, { policy: { maxTokens: 2000 } });
    await complete(relay, {
      thinking_budget: -1,
      thinking: { type: 'enabled', budget_tokens: 9999 },
      reasoning: { max_tokens: 5 },
    });
    expect(sentBy(relay)).toMatchObject({
      thinking_budget: 1999,
      thinking: { type: 'enabled', budget_tokens: 1999 },
      reasoning: { max_tokens: 5 },
    });
  });

  test('refuse more choices than they allow, and fields that could lift them', async () => {
    const relay = await startRelay({}, { policy: { maxChoices: 2 }, model: { allowParams: ['best_of', 'mirostat'] } });
    for (const fields of [{ n: 3 }, { n: '8' }, { best_of: 8 }, { n_cmpl: 8 }, { extra_body: { n: 8 } }])
      expect(await complete(relay, fields)).toBe(400);
    expect(await errorOf(relay.post({ input: 'q', n: 8 }))).toMatchObject({
      field: 'n',
      message: 'n must be a whole number from 1 to 2',
    });
    expect(await complete(relay, { n: 2, user: 'u', mirostat: 1 })).toBe(200);
    expect(relay.mock.requests).toHaveLength(1);
  });

  test('change nothing where none is set', async () => {
    const relay = await startRelay({}, { beforeRun() {}, model: { params: { max_tokens: 5 } } });
    await complete(relay, { max_tokens: 999, n: 8, extra_body: {} });
    expect(sentBy(relay)).toMatchObject({ max_tokens: 999, n: 8, extra_body: {} });
  });
});
