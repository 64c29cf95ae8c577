import { expect, test } from 'vitest';
import { freePort, until } from '../support/processes.js';
import { cleanUpAfterEach, listen, STALL, startRelay } from '../support/relay.ts';
import { failureOf, STOP, says } from '../support/streams.ts';

cleanUpAfterEach();

test.each([
  ['a reset before the headers', { fault: { kind: 'reset' } }],
  ['a 429', { status: 429 }],
  ['a 503', { status: 503 }],
])('retries %s', async (_, failure) => {
  const { client, mock } = await startRelay({ replies: [failure, { script: 'ok' }] });
  expect([(await client.ask('q').answer()).text, mock.requests.length]).toEqual(['ok', 2]);
});

test.each([
  [
    'a 500',
    { status: 500, body: { error: { message: 'broken' } } },
    { code: 'provider', status: 500, message: 'broken' },
    '',
  ],
  ['a spent quota', { status: 429, body: { error: { code: 'insufficient_quota' } } }, { retryable: false }, ''],
  [
    'a long Retry-After',
    { status: 429, headers: { 'retry-after': '60' } },
    { code: 'rate_limited', retryAfterMs: 60_000 },
    '',
  ],
  ['silence before the headers', { fault: { kind: 'stall' } }, { code: 'timeout' }, ''],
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
  ['an endless line', { capture: `data: ${'x'.repeat(17 * 2 ** 20)}` }, { code: 'too_large' }, ''],
])('fails the run on %s, with no retry', async (_, reply, error, storedText) => {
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
  const { client, logs } = await startRelay({ url: `http://127.0.0.1:${port}/v1` });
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
