import { describe, expect, test } from 'vitest';
import { APP, mountRelay, saying, stalling } from '../support/mounted.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, errorOf, readEvents, SECRET, textOf, times, tokenFor } from '../support/relay.ts';

cleanUpAfterEach();

const ASK = { json: { input: 'q' } };
const COMPLETION = { json: { stream: true, messages: [{ role: 'user', content: 'q' }] } };
const mount = (main, options?) => mountRelay({ models: { main }, doors: ['runs', 'openai', 'metrics'], ...options });
const HELD_OUT = 'held_bytes{direction="outgoing"}';
const HELD_IN = 'held_bytes{direction="incoming"}';

describe('who is calling', () => {
  test("is the application's user, who has sessions and runs of their own", async () => {
    const { clientOf } = await mount(({ user }, emit) => saying(user.id, user.name ?? '')(null, emit));
    const stream = clientOf({ id: 'ann', name: ' A.' }).ask('q', { sessionId: 's' });
    expect((await stream.answer()).text).toBe('ann A.');
    await expect(clientOf('bob').run((await stream.started).runId)).rejects.toMatchObject({ status: 404 });
    expect((await clientOf('bob').sessions()).sessions).toEqual([]);
    expect((await clientOf('ann').sessions()).sessions).toHaveLength(1);
  });

  test.each([
    [undefined],
    [{}],
    [{ user: null }],
    [{ user: '' }],
    [{ user: { id: undefined } }],
    [{ user: { id: 7 } }],
    [{ user: 'local' }],
    [{ user: Promise.resolve('ann') }],
  ])('is nobody with %j, even on localhost and with an authenticate function', async (caller) => {
    for (const options of [{}, { authenticate: () => 'ann' }]) {
      const { relay } = await mount(saying('a'), options);
      const request = new Request('http://localhost/v1/runs', { method: 'POST', body: '{"input": "q"}' });
      expect(await errorOf(relay.fetch(request, caller))).toMatchObject({ status: 401, code: 'unauthorized' });
    }
  });

  test("is the JWT's user where the application gives none", async () => {
    const { send } = await mount(({ user }, emit) => saying(user.id)(null, emit), { jwt: { secret: SECRET } });
    const headers = { authorization: `Bearer ${await tokenFor('bob')}` };
    expect(textOf(await readEvents(await send('/v1/runs', { ...ASK, headers, user: null })))).toBe('bob');
    expect(textOf(await readEvents(await send('/v1/runs', { ...ASK, headers })))).toBe('ann');
    expect((await send('/v1/runs', { ...ASK, user: null })).status).toBe(401);
  });

  test.each([{}, { jwt: { secret: SECRET } }])(
    "may rest on a cookie, so other sites' requests are refused: %j",
    async (auth) => {
      const { send } = await mount(saying('a'), { ...auth, corsOrigins: ['https://friend.example'] });
      const statusOf = async (headers) => (await send('/v1/runs', { ...ASK, headers })).status;
      for (const origin of ['https://other.example', 'https://sub.app.example', 'null'])
        expect(await statusOf({ origin })).toBe(403);
      for (const origin of [APP, 'https://friend.example']) expect(await statusOf({ origin })).toBe(200);
      // Behind a proxy, the request names another host than the page has.
      expect(await statusOf({ origin: 'https://public.example', 'sec-fetch-site': 'same-origin' })).toBe(200);
      const preflight = await send('/v1/runs', {
        method: 'OPTIONS',
        user: null,
        headers: { origin: 'https://friend.example' },
      });
      expect([preflight.status, preflight.headers.get('access-control-allow-credentials')]).toEqual([204, 'true']);
    },
  );

  test('has the limit of runs for one user, though the settings have no auth', async () => {
    const { send } = await mount(stalling());
    const responses = await Promise.all(times(9, () => send('/v1/runs', ASK)));
    expect(responses.map(({ status }) => status).sort()).toEqual([...times(8, () => 200), 429]);
    expect((await send('/v1/runs', { ...ASK, user: 'bob' })).status).toBe(200);
  });
});

describe('a client that leaves', () => {
  const ways = {
    'by cancelling the body': (response) => response.body.cancel(),
    "by the request's signal": (_, leaving) => leaving.abort(),
  };
  test.each(Object.keys(ways))('%s frees its reader, and stops only a run that cannot be resumed', async (way) => {
    const { send, metric, finished } = await mount(stalling('one'));
    for (const [path, init] of [
      ['/v1/runs', ASK],
      ['/v1/chat/completions', COMPLETION],
    ]) {
      const leaving = new AbortController();
      const response = await send(path, { ...init, signal: leaving.signal });
      expect(await metric('readers')).toBe(1);
      await ways[way](response, leaving);
      expect(await metric('readers')).toBe(0);
    }
    await until(() => finished.length > 0, 'the run to stop');
    expect([finished.map(({ status }) => status), await metric('runs_running')]).toEqual([['cancelled'], 1]);
  });

  test('before the response has begun stops its run, and the server still gets a response', async () => {
    const { send, metric, finished } = await mount(stalling());
    const leaving = new AbortController();
    const pending = send('/v1/chat/completions', { ...COMPLETION, signal: leaving.signal });
    await until(() => metric('readers'), 'the reader');
    leaving.abort();
    expect((await pending).status).toBe(499);
    expect((await until(() => finished[0], 'the run to stop')).status).toBe('cancelled');
  });

  test('in the middle of its upload frees its part of the budget', async () => {
    const { send, metric } = await mount(saying('a'));
    const leaving = new AbortController();
    const body = new ReadableStream({ start: (upload) => upload.enqueue(new Uint8Array(100_000)) });
    const pending = send('/v1/runs', { method: 'POST', body, duplex: 'half', signal: leaving.signal });
    await until(async () => (await metric(HELD_IN)) === 100_000, 'the claim');
    leaving.abort();
    await pending;
    await until(async () => (await metric(HELD_IN)) === 0, 'its release');
  });
});

describe('a slow client', () => {
  const pieces = times(100, (index) => `${index}`.padEnd(50_000, '.'));

  test('is given no more than a slice until it reads, and then everything', async () => {
    const paced = async (_, emit) => {
      for (const text of pieces) await Promise.all([emit({ type: 'text', text }), new Promise(setImmediate)]);
    };
    const { send, metric, finished } = await mount(paced);
    const response = await send('/v1/runs', ASK);
    await until(() => finished[0], 'the run to end');
    expect(await metric(HELD_OUT)).toBeGreaterThan(0);
    expect(await metric(HELD_OUT)).toBeLessThan(1_000_000);
    expect(await metric('readers')).toBe(1);
    expect(textOf(await readEvents(response))).toBe(pieces.join(''));
    expect(await metric(HELD_OUT)).toBe(0);
  });

  test('holds a large reply against a quarter of the budget until it has taken it', async () => {
    const { send, clientOf, metric } = await mount(saying(pieces[0]), { limits: { maxOutgoingBytes: 240_000 } });
    const stream = clientOf('ann').ask('q');
    await stream.answer();
    const path = `/v1/runs/${(await stream.started).runId}`;
    const unread = await send(path);
    expect(await errorOf(send(path))).toMatchObject({ status: 429, code: 'too_much_data' });
    expect((await unread.json()).answer.text).toBe(pieces[0]);
    expect(await metric(HELD_OUT)).toBe(0);
  });

  test('that takes nothing is dropped, and its stream fails rather than ends', async () => {
    const { send, metric } = await mount(stalling(pieces[0]), { limits: { heartbeatMs: 10 } });
    const response = await send('/v1/runs', ASK);
    await until(async () => (await metric('readers')) === 0, 'the drop');
    await expect(response.text()).rejects.toThrow('dropped');
  });
});

test('a silent run has heartbeats', async () => {
  const { send } = await mount(stalling(), { limits: { heartbeatMs: 10 } });
  let seen = '';
  for await (const text of (await send('/v1/runs', ASK)).body.pipeThrough(new TextDecoderStream())) {
    seen += text;
    if (seen.split(': keep-alive\n').length > 3) break;
  }
  expect(seen).toMatch(/"start".*\n\n(: keep-alive\n){3,}$/);
});

test('a HEAD has no body and keeps no reader', async () => {
  const { send, clientOf, metric } = await mount(stalling());
  const stream = clientOf('ann').ask('q');
  const { runId } = await stream.started;
  stream.close();
  const { status, body } = await send(`/v1/runs/${runId}/events`, { method: 'HEAD' });
  expect([status, body, await metric('readers')]).toEqual([200, null, 0]);
});

test('a body that is too large, absent or read already gets an error that says so', async () => {
  const { relay, send } = await mount(saying('a'), { limits: { maxRequestBytes: 1000 } });
  const endless = new ReadableStream({ pull: (upload) => upload.enqueue(new Uint8Array(100)) });
  expect((await send('/v1/runs', { method: 'POST', body: endless, duplex: 'half' })).status).toBe(413);
  expect((await send('/v1/runs', { method: 'POST' })).status).toBe(400);
  const request = new Request(`${APP}/v1/runs`, { method: 'POST', body: '{}' });
  await request.json();
  expect((await errorOf(relay.fetch(request, { user: 'ann' }))).message).toContain('has read the body');
});
