import { existsSync } from 'node:fs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { RequestError } from '../../src/server/index.ts';
import { mountRelay, saying, stalling } from '../support/mounted.ts';
import { scratchFile, until } from '../support/processes.js';
import { cleanUpAfterEach, numbered, textOf } from '../support/relay.ts';

cleanUpAfterEach();

const ASK = { user: 'ann', input: 'q' };

describe('relay.start', () => {
  test('starts a run that ends unread, in a session that the doors show', async () => {
    const inputs = [];
    const main = (input, emit) => saying(`answer ${inputs.push(input)}`)(input, emit);
    const { relay, clientOf, finished } = await mountRelay({ models: { main } });
    const first = await relay.start({ ...ASK, params: { temperature: 0 }, body: { job: 7 } });
    await until(() => finished[0], 'the run to end');
    const { runId, sessionId } = first;
    expect(inputs[0]).toMatchObject({ runId, sessionId, model: 'main', params: { temperature: 0 }, body: { job: 7 } });
    await (await relay.start({ user: { id: 'ann' }, sessionId, input: [{ role: 'user', content: 'r' }] })).answer();
    const { messages } = await clientOf('ann').history(sessionId);
    expect(messages.map(({ content }) => content)).toEqual(['q', 'answer 1', 'r', 'answer 2']);
  });

  test('can be read while it goes on, left, and read again from its start', async () => {
    const main = async (_, emit) => {
      for (const text of numbered(200)) await Promise.all([emit({ type: 'text', text }), new Promise(setImmediate)]);
    };
    const { relay, metric } = await mountRelay({ models: { main }, doors: ['metrics'] });
    const run = await relay.start(ASK);
    for await (const event of run) if (event.type === 'text') break;
    expect(await metric('readers')).toBe(0);
    const [events, answer] = await Promise.all([Array.fromAsync(run), run.answer()]);
    expect([textOf(events), answer.text, (await run.answer()).text]).toEqual(Array(3).fill(numbered(200).join('')));
  });

  test('can be stopped, and then rejects with what came', async () => {
    const { relay } = await mountRelay({ models: { main: stalling('half') } });
    const run = await relay.start(ASK);
    for await (const event of run) if (event.type === 'text') break;
    await run.stop();
    await expect(run.answer()).rejects.toMatchObject({ code: 'aborted', partial: { text: 'half' } });
  });

  test('starts one run for one idempotency key', async () => {
    const { relay } = await mountRelay({ models: { main: saying('a') } });
    const job = { ...ASK, idempotencyKey: 'job-1' };
    expect((await relay.start(job)).runId).toBe((await relay.start(job)).runId);
    await expect(relay.start({ ...job, input: 'other' })).rejects.toMatchObject({ status: 422 });
  });

  test.each([
    [{ user: undefined }, 401, 'Log in'],
    [{ input: undefined }, 400, 'input is required'],
    [{ model: 'absent' }, 400, 'model must be one of: main'],
    [{ sessionId: 'a b' }, 400, 'session_id must be'],
    [{ sessionId: 'busy' }, 409, 'under way'],
  ])('refuses %j', async (options, status, words) => {
    const { relay } = await mountRelay({ models: { main: stalling() } });
    await relay.start({ ...ASK, sessionId: 'busy' });
    const error = await relay.start({ ...ASK, ...options }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RequestError);
    expect([error.status, error.message]).toEqual([status, expect.stringContaining(words)]);
  });
});

test("the application can read everyone's usage, and erase one user", async () => {
  const usage = { inputTokens: 3, outputTokens: 5 };
  const main = async (_, emit) =>
    emit({ type: 'finish', finishReason: 'stop', rawFinishReason: null, usage, sessionId: null });
  const { relay, clientOf } = await mountRelay({ models: { main } });
  for (const user of ['ann', 'ann', 'bob']) await (await relay.start({ user, input: 'q' })).answer();
  await expect(relay.eraseUser(undefined)).rejects.toThrow('A user id must be');
  await relay.eraseUser('ann');
  expect([
    (await clientOf('ann').sessions()).sessions.length,
    (await clientOf('bob').sessions()).sessions.length,
  ]).toEqual([0, 1]);
  expect((await relay.usage()).usage).toMatchObject([
    { user_id: 'ann', output_tokens: 10 },
    { user_id: 'bob', output_tokens: 5 },
  ]);
  expect((await relay.usage({ userId: 'bob' })).usage).toHaveLength(1);
});

describe('under a framework that loads the application by itself', () => {
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.useRealTimers();
  });

  test("Next's build opens no store and needs no secret", async () => {
    vi.stubEnv('NEXT_PHASE', 'phase-production-build');
    const store = scratchFile('relay.db');
    await mountRelay({ store, jwt: { secret: undefined } });
    expect(existsSync(store)).toBe(false);
  });

  test('a relay that a reload has replaced finishes its runs, closes, and opens again if it is called', async () => {
    vi.stubEnv('NODE_ENV', 'development');
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    const store = scratchFile('relay.db');
    const open = (main) => mountRelay({ store, models: { main }, limits: { leaseMs: 600_000 } });
    const old = await open(stalling('old'));
    const timersOfOne = vi.getTimerCount();
    const run = await old.relay.start(ASK);
    const newest = await open(saying('new'));
    const timersOfBoth = vi.getTimerCount();
    expect(vi.advanceTimersByTime(15_000).getTimerCount()).toBe(timersOfBoth);
    await run.stop();
    expect((await newest.clientOf('ann').run(run.runId)).status).toBe('cancelled');
    await until(() => vi.advanceTimersByTime(5000).getTimerCount() <= timersOfOne, 'the old relay to close');
    expect((await old.clientOf('ann').run(run.runId)).answer.text).toBe('old');
  });
});
