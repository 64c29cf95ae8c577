import { afterEach, expect, test, vi } from 'vitest';
import { refusal, startModels } from '../support/models.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, STALL, times } from '../support/relay.ts';
import { frame, typed } from '../support/streams.ts';

// Only what a Retry-After demands is waited for.
vi.mock('../../src/core/backoff.ts', () => ({ backoffMs: (_attempt, _backoff, atLeastMs = 0) => atLeastMs }));

cleanUpAfterEach();
afterEach(() => vi.restoreAllMocks());

const inBand = (error) => ({ capture: frame({ error }) });
const withBackup = (main, backup = {}) => startModels({ main: { fallbacks: ['backup'], ...main }, backup });
const keysOf = (mock) => mock.requests.map(({ headers }) => headers.authorization.slice('Bearer '.length));

test.each([
  ...[408, 409, 429, 500, 502, 503, 529].map((status) => [status, { status }]),
  ['a reset before the headers', { fault: { kind: 'reset' } }],
  ['an empty stream', { capture: '' }],
  ['an overload in band', inBand({ type: 'overloaded_error' })],
  ['an overload in band with no code', inBand({ message: 'Server is busy' })],
  ['a rate limit in band', inBand({ code: 429 })],
  ["DashScope's throttle", refusal('Allocated quota exceeded, please increase your limit', 429, 'insufficient_quota')],
  ['x-should-retry: true', { status: 404, headers: { 'x-should-retry': 'true' } }],
])('%s is retried twice, and then the fallback is asked', async (_, failure) => {
  const { text, asked } = await (await withBackup({ replies: [failure] })).ask();
  expect([text, asked]).toEqual(['backup', ['main', 'main', 'main', 'backup']]);
});

const EMPTY_BALANCES = [
  refusal('Pay', 402),
  refusal('You exceeded your current quota', 429, 'insufficient_quota'),
  refusal('None left', 429, 'credit_balance_exhausted'),
  refusal('Insufficient balance or no resource package', 429, '1113'),
  refusal('Your credit balance is too low', 400),
  inBand({ code: 'insufficient_quota' }),
];

test.each([
  ...EMPTY_BALANCES,
  ...[401, 403, 404].map((status) => ({ status })),
  { status: 429, headers: { 'retry-after': '60' } },
  { status: 500, headers: { 'x-should-retry': 'false' } },
])('%j goes to the fallback with no retry', async (failure) => {
  expect((await (await withBackup({ replies: [failure] })).ask()).asked).toEqual(['main', 'backup']);
});

test.each(EMPTY_BALANCES)('a client is told not to retry %j', async (failure) => {
  expect((await (await startModels({ main: { replies: [failure] } })).ask()).error.retryable).toBe(false);
});

test.each([
  ...[400, 413, 422].map((status) => ({ status })),
  refusal('Cannot read "what is my credit balance?"'),
  refusal('Your input was flagged', 403),
  refusal('This exceeds the context window', 500),
  inBand({ type: 'invalid_request_error', message: 'Try again with less' }),
  inBand({ code: 5951 }),
  { ...STALL, fault: { kind: 'error', afterEvents: 1, code: 503 } },
])('%j ends the run at once', async (failure) => {
  const { asked, error } = await (await withBackup({ replies: [failure] })).ask();
  expect([asked, error.name]).toEqual([['main'], 'StreamError']);
});

test("every request is recorded, and the model's own failure is the one reported", async () => {
  const { ask } = await withBackup(
    { replies: [refusal('Busy', 529, 'theirs')], maxRetries: 0 },
    { replies: [refusal('No tools here'), {}] },
  );
  const own = { model: 'main', error: { code: 'provider', status: 529, providerCode: 'theirs' } };
  expect(await ask()).toMatchObject({
    error: { message: 'Busy', retryable: true },
    attempts: [own, { model: 'backup', error: { status: 400 } }],
  });
  expect((await ask()).attempts).toEqual([own, { model: 'backup', error: null }]);
});

test('a fallback gets its own settings, and no field that only the first model allows', async () => {
  const { ask, mocks } = await withBackup(
    { replies: [{ status: 404 }], allowParams: ['route'], params: { seed: 1 } },
    { params: { top_p: 1 } },
  );
  await ask({ params: { route: 'x', temperature: 0 } });
  const { messages, stream, stream_options, ...sent } = mocks.backup.requests[0].body;
  expect(sent).toEqual({ model: 'backup', top_p: 1, temperature: 0 });
});

test.each([
  ['are not passed on, and do not stop a retry', 'S', 4, []],
  ['count as the answer once they are too large to hold', 'S'.repeat(2 ** 21), 1, ['usage', 'signature']],
])('the usage and the signature of a request that failed %s', async (_, signature, requests, extras) => {
  const capture = [
    { type: 'message_start', message: { usage: { input_tokens: 1, cache_read_input_tokens: 9 } } },
    { type: 'content_block_delta', delta: { type: 'signature_delta', signature } },
    { type: 'error', error: { type: 'overloaded_error' } },
  ]
    .map(typed)
    .join('');
  const { events, asked } = await (await withBackup({ kind: 'anthropic', replies: [{ capture }] })).ask();
  const passed = events.filter(({ name, value }) => name === 'signature' || value?.cache_read_input_tokens);
  expect([asked.length, passed.map(({ name }) => name)]).toEqual([requests, extras]);
});

test('an upstream that keeps failing is passed over, tried by one run after a rest, and taken back', async () => {
  let isDown = true;
  const { ask } = await withBackup({ replies: () => (isDown ? { status: 500 } : {}) });
  const asked = async () => (await ask()).asked.join();
  const now = performance.now.bind(performance);
  const skipTo = (ms) => vi.spyOn(performance, 'now').mockImplementation(() => now() + ms);
  expect([await asked(), await asked(), await asked()]).toEqual([
    'main,main,main,backup',
    'main,main,backup',
    'backup',
  ]);
  skipTo(31_000);
  expect(await Promise.all(times(3, asked))).toEqual(['main,backup', 'backup', 'backup']);
  isDown = false;
  skipTo(62_000);
  expect([await asked(), await asked()]).toEqual(['main', 'main']);
});

test('an upstream that rests is still asked, with its retries, when there is no other', async () => {
  const { ask } = await startModels({ main: { replies: [...times(8, () => ({ status: 500 })), {}] } });
  await ask();
  await ask();
  expect((await ask()).text).toBe('main');
});

test('keys take turns, and one that is refused, spent or throttled gives way at once', async () => {
  const failures = {
    wrong: { status: 401 },
    spent: { status: 402 },
    slow: { status: 429, headers: { 'retry-after': '60' } },
  };
  const replies = ({ headers }) => failures[headers.authorization.slice('Bearer '.length)] ?? {};
  const { ask, mocks } = await startModels({
    main: { apiKey: ['wrong', 'spent', 'slow', 'a', 'b'], replies, maxRetries: 0 },
  });
  for (let run = 0; run < 3; run++) expect((await ask()).text).toBe('main');
  expect(keysOf(mocks.main)).toEqual(['wrong', 'spent', 'slow', 'a', 'b', 'a']);
});

test('each spent key is tried once, and none reaches the client', async () => {
  const apiKey = ['sk-first-key', 'sk-second-key'];
  const { ask, mocks } = await startModels({ main: { apiKey, replies: [refusal(apiKey.join(), 402)] } });
  expect([(await ask()).error.message, keysOf(mocks.main)]).toEqual(['[redacted],[redacted]', apiKey]);
});

test('the wait for the first piece has a limit of its own', async () => {
  const thinking = await startModels({
    main: { idleTimeoutMs: 150, replies: [{ script: [{ waitMs: 400 }, 'late'] }] },
  });
  expect(await thinking.ask()).toMatchObject({ text: 'late', asked: ['main'] });
  const silent = await withBackup({ firstPieceTimeoutMs: 50, maxRetries: 0, replies: [{ fault: { kind: 'stall' } }] });
  expect(await silent.ask()).toMatchObject({ text: 'backup', attempts: [{ error: { code: 'timeout' } }, {}] });
});

test('Stop during a wait sends nothing more', async () => {
  const { ask, mocks } = await withBackup({ replies: [{ status: 503, headers: { 'retry-after': '9' } }] });
  const [stop, attempts] = [new AbortController(), []];
  const pending = ask({ attempts }, stop.signal);
  await until(() => attempts[0]?.error, 'the first failure');
  stop.abort();
  expect((await pending).error.code).toBe('aborted');
  expect([attempts.length, mocks.main.requests.length, mocks.backup.requests.length]).toEqual([1, 1, 0]);
});
