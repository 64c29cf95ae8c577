import { expect, test } from 'vitest';
import { skipsProxy } from '../../src/providers/dispatcher.ts';
import { createRelay } from '../../src/server/index.ts';
import { freePort, until } from '../support/processes.js';
import { cleanUpAfterEach, listen, STALL, startRelay } from '../support/relay.ts';
import { failureOf, STOP, says } from '../support/streams.ts';

cleanUpAfterEach();

test.each([
  ['silence', STALL, { code: 'timeout', status: 504 }, 'one two '],
  ['a cut', { fault: { kind: 'cut', afterEvents: 1 } }, { code: 'truncated' }, 'one '],
  ['a reset', { fault: { kind: 'reset', afterEvents: 1 } }, { code: 'truncated' }, 'one '],
  ['an error in band', { fault: { kind: 'error', afterEvents: 1, code: 503 } }, { code: 'provider' }, 'one '],
  [
    'code 5951',
    { fault: { kind: 'error', afterEvents: 1, code: 5951, message: 'spent' } },
    { partial: { text: 'spent' } },
    'one ',
  ],
  ['an endless line', { capture: `${says('one ')}data: ${'x'.repeat(17 * 2 ** 20)}` }, { code: 'too_large' }, 'one '],
])('fails the run on %s in mid-answer, with no retry', async (_, reply, error, storedText) => {
  const model = error.code === 'timeout' ? { idleTimeoutMs: 500 } : {};
  const { client, mock } = await startRelay({ script: STALL.script, ...reply }, { model });
  const run = client.ask('q');
  expect(await failureOf(run.answer())).toMatchObject(error);
  expect(await client.run((await run.started).runId)).toMatchObject({ status: 'failed', answer: { text: storedText } });
  expect(mock.requests).toHaveLength(1);
});

test('a wrong key names its fix, and does not log the user out', async () => {
  const { client, logs } = await startRelay({ apiKey: 'the-right-key' }, { model: { apiKey: 'the-wrong-key' } });
  const error = await failureOf(client.ask('q').answer());
  expect(error).toMatchObject({
    code: 'provider',
    status: 502,
    message: expect.stringContaining('TOKENWIRE_UPSTREAM_KEY'),
  });
  expect(logs.join()).toContain('TOKENWIRE_UPSTREAM_KEY');
});

test('an unreachable upstream names the cause and the fix, but not the URL', async () => {
  const port = await freePort();
  const { client, logs } = await startRelay({ url: `http://127.0.0.1:${port}/v1` }, { model: { maxRetries: 1 } });
  const { message } = await failureOf(client.ask('q').answer());
  expect(message).toMatch(/ECONNREFUSED.*--upstream/);
  expect(message + logs.join()).not.toContain(`:${port}`);
});

test('keeps keys from clients, and prompts and answers from logs', async () => {
  const replies = [
    { script: 'private answer' },
    { status: 400, body: { error: 'No "private question" for sk-private-key' } },
  ];
  const { client, logs } = await startRelay({ replies }, { model: { apiKey: 'sk-private-key' } });
  await client.ask('private question').answer();
  expect((await failureOf(client.ask('private question').answer())).message).toBe(
    'No "private question" for [redacted]',
  );
  await until(() => logs.length === 4, 'two requests and two runs to be logged');
  expect(logs.join()).not.toContain('private');
});

test("the settings give defaults, which a client's null does not take out", async () => {
  const { client, mock } = await startRelay(
    {},
    { model: { params: { max_tokens: 5, seed: 1, stream_options: null } } },
  );
  await client.ask('q', { params: { max_tokens: null, seed: 2 } }).answer();
  const messages = [{ role: 'user', content: 'q' }];
  expect(mock.requests[0].body).toEqual({ max_tokens: 5, seed: 2, model: 'main', messages, stream: true });
});

test('reuses a connection, and copes with a server that closes it after each stream', async () => {
  const sockets = new Set();
  let hangsUp = false;
  const url = await listen(({ socket }, response) => {
    sockets.add(socket);
    response.end(says('ok') + STOP, () => hangsUp && setTimeout(() => socket.destroy(), 8));
  });
  const { client } = await startRelay({ url });
  for (let run = 0; run < 20; run++) {
    if (run === 5) {
      expect(sockets.size).toBe(1);
      hangsUp = true;
    }
    expect((await client.ask('q').answer()).text).toBe('ok');
  }
});

test('a producer of your own ends its run by returning or by throwing', async () => {
  const own = async ({ messages }, emit) => {
    await emit({ type: 'text', text: 'made' });
    if (messages[0].content === 'fail') throw new Error('internal detail');
  };
  const { client } = await startRelay({}, { models: { own } });
  expect(await client.ask('q').answer()).toMatchObject({ text: 'made', finishReason: 'stop' });
  expect(await failureOf(client.ask('fail').answer())).toMatchObject({
    message: 'The relay could not produce the answer',
  });
});

test.each([
  [20_000, { status: 'completed' }],
  [300_000, { status: 'failed', error: { code: 'malformed', retryable: false } }],
])('a response with %i bytes of headers is asked for once', async (size, ending) => {
  const { client, mock } = await startRelay({ headers: { 'x-big': 'a'.repeat(size) } });
  const run = client.ask('q');
  await run.answer().catch(() => {});
  expect([await client.run((await run.started).runId), mock.requests.length]).toMatchObject([ending, 1]);
});

test.each([
  [{ kind: 'antropic' }, 'models.m.kind must be one of'],
  [{ url: undefined }, 'models.m.url'],
  [{ apiKey: [] }, 'models.m.apiKey'],
  [{ dialect: { name: 'ours' } }, 'models.m.dialect must be one of'],
  [{ maxRetries: 11 }, 'models.m.maxRetries'],
  ...['m', 'nobody', 'own', 'constructor'].map((name) => [
    { fallbacks: [name] },
    'models.m.fallbacks.0 must be another',
  ]),
])('the setting %j is refused by name', async (fields, message) => {
  const models = { m: { url: 'http://localhost/v1', ...fields }, own: async () => {} };
  await expect(createRelay({ store: ':memory:', models })).rejects.toThrow(message);
});

test.each([
  ...['localhost', 'a.localhost', '127.9.0.1', '[::1]', '[::ffff:127.0.0.1]', '0.0.0.0'].map((host) => [
    host,
    '',
    true,
  ]),
  ['192.0.2.7', 'example.com, 192.0.2.0/24', true],
  ['[2001:db8::1]', '[2001:db8::]/32', true],
  ['198.51.100.1', '192.0.2.0/24,2001:db8::/32', false],
  ['192.0.2.7', '192.0.2.0/33,nonsense/8,/', false],
  ['localhost.example.com', '0.0.0.0/0', false],
])('%s with NO_PROXY=%s skips the proxy: %s', (host, noProxy, expected) => {
  expect(skipsProxy(new URL(`http://${host}:8080`), noProxy)).toBe(expected);
});
