import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { Budget, STRANGER } from '../../src/server/budget.ts';
import { HeavyWork } from '../../src/server/heavy-work.ts';
import { checkJsonLimits } from '../../src/server/json-limits.ts';
import { Responder } from '../../src/server/responder.ts';
import { later, until } from '../support/processes.js';
import {
  callerOf,
  cleanUpAfterEach,
  errorOf,
  listen,
  readEvents,
  SECRET,
  STALL,
  startRelay,
  times,
  tokenFor,
} from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';

cleanUpAfterEach();

const MB = 1_000_000;
const large = (megabytes) => 'x'.repeat(megabytes * MB);

/** A relay with auth, two users, and a way to see what they hold. */
async function startShared(mockOptions, limits) {
  const relay = await startRelay(mockOptions, { jwt: { secret: SECRET }, limits });
  const [token, otherToken] = await Promise.all([tokenFor('a'), tokenFor('b')]);
  const held = async (direction) => {
    const metrics = await (await relay.send('GET', '/metrics')).text();
    return Number(new RegExp(`held_bytes{direction="${direction}"} (\\d+)`).exec(metrics)[1]);
  };
  /** Sends a request's head, and neither sends more nor reads. */
  const begin = (line, headers = '') => {
    const socket = connect(new URL(relay.url).port, '127.0.0.1')
      .on('error', () => {})
      .pause();
    later(() => socket.destroy());
    socket.write(`${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${headers}\r\n`);
    return socket;
  };
  return { ...relay, token, held, begin, user: callerOf(relay.url, token), other: callerOf(relay.url, otherToken) };
}

describe('a budget', () => {
  const take = (budget, owner, bytes) => {
    const evict = vi.fn();
    return budget.claim(owner, evict).resize(bytes) && evict;
  };

  test('holds each user to a share, but passes small claims and a lone large one', () => {
    const budget = new Budget(10 * MB, 2 * MB);
    const taken = [
      ['a', 3 * MB],
      ['a', MB],
      ['a', 1000],
      ['b', MB],
      ['b', MB],
      ['b', MB],
    ].map(([owner, bytes]) => !!take(budget, owner, bytes));
    expect([taken, budget.used]).toEqual([[true, false, true, true, true, false], 5 * MB]);
  });

  test('when it is full, the user who holds most gives way', () => {
    const budget = new Budget(4 * MB, 3 * MB);
    const [most, less] = [take(budget, 'a', 3 * MB), take(budget, 'b', MB)];
    expect(take(budget, 'c', 3 * MB)).toBe(false);
    expect(take(budget, 'c', MB)).toBeTruthy();
    expect([most.mock.calls.length, less.mock.calls.length, budget.used]).toEqual([1, 0, 2 * MB]);
  });

  test("a stalled claim gives way to its owner's next, and a stranger's to any smaller one", () => {
    using clock = vi.spyOn(performance, 'now').mockReturnValue(0);
    const budget = new Budget(10 * MB, 2 * MB);
    const [own, strange] = [take(budget, 'a', 2 * MB), take(budget, STRANGER, 2 * MB)];
    expect([take(budget, 'a', MB), !!take(budget, STRANGER, MB)]).toEqual([false, true]);
    clock.mockReturnValue(6000);
    expect(take(budget, 'a', MB)).toBeTruthy();
    expect([own.mock.calls.length, strange.mock.calls.length]).toEqual([1, 1]);
  });
});

test("after long work its owner's next waits, and nobody else's does", async () => {
  let now = 0;
  using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  const work = new HeavyWork(() => false);
  const done = [];
  await work.run('a', MB, () => (now += 30));
  await Promise.all(
    [
      ['a', MB],
      ['b', MB],
      ['a', 100],
    ].map(([owner, bytes]) => work.run(owner, bytes, () => done.push(`${owner} ${bytes}`))),
  );
  expect(done).toEqual(['a 100', `b ${MB}`, `a ${MB}`]);
});

describe('JSON', () => {
  test('is refused by its depth alone, whatever its strings hold', () => {
    const string = fc
      .array(fc.constantFrom('"', '\\', '[', ']', '{', '中', 'x'.repeat(31), 'y'.repeat(64)))
      .map((parts) => parts.join(''));
    const property = fc.property(fc.array(string), fc.integer({ min: 250, max: 260 }), (strings, depth) => {
      const json = Buffer.from(`[${JSON.stringify(strings)},${'['.repeat(depth - 1)}${']'.repeat(depth)}`);
      if (depth > 256) expect(() => checkJsonLimits(json)).toThrow('256 levels');
      else checkJsonLimits(json);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test('may repeat a field name, but not bring endless new ones or endless values', async () => {
    const { post } = await startRelay();
    const withTools = (items) => post(`{"input":"q","tools":[${items.join()}]}`);
    expect((await withTools(times(120_000, () => '{"a":1}'))).status).toBe(200);
    for (const [items, limit] of [
      [times(120_000, (at) => `{"a${at}":1}`), 'field names'],
      [times(1_000_001, () => 1), 'values'],
    ]) {
      expect(await errorOf(withTools(items))).toMatchObject({ status: 413, message: expect.stringContaining(limit) });
    }
  });

  test.each([
    ['/v1/runs', (list) => ({ messages: list }), 'messages.0'],
    [
      '/v1/chat/completions',
      (list) => ({ messages: [{ role: 'assistant', tool_calls: list }] }),
      'messages.0.tool_calls.0',
    ],
    ['/api/chat', (list) => ({ id: 's', messages: list }), 'messages.0'],
    ['/api/chat', (list) => ({ id: 's', message: { role: 'user', parts: list } }), 'message.parts.0'],
  ])('%s looks no further than the first bad item of a list', async (path, bodyOf, field) => {
    const { relay } = await startRelay();
    const list = Object.defineProperty([1], 1, { get: vi.fn(() => 1), enumerable: false });
    const url = await listen((request, response) =>
      request.resume().on('end', () => relay.handle(Object.assign(request, { body: bodyOf(list) }), response)),
    );
    expect(await (await callerOf(url).send('POST', path, '')).text()).toContain(`${field} must be an object`);
    expect(Object.getOwnPropertyDescriptor(list, 1).get).not.toHaveBeenCalled();
  });
});

describe('bytes coming in', () => {
  const LIMITS = { maxIncomingBytes: 8 * MB };

  test.each(['/v1/runs', '/v1/chat/completions', '/api/chat', '/chat/stream'])(
    "an upload to %s past its user's share is a 429",
    async (path) => {
      const { begin, held, user, other } = await startShared({}, LIMITS);
      const slow = begin(`POST ${path}`, `Content-Length: ${2 * MB}\r\n`);
      await until(async () => (await held('incoming')) === 2 * MB, 'the upload to be counted');
      const refused = await user.send('POST', path, { input: large(1) });
      expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '1']);
      expect([(await user.post({ input: 'q' })).status, (await other.post({ input: large(1) })).status]).toEqual([
        200, 200,
      ]);
      slow.destroy();
      await until(async () => (await held('incoming')) === 0, 'all to be given back');
    },
  );

  test('a client that reads only after sending gets its refusal, and keeps its connection', async () => {
    const { url } = await startShared({}, LIMITS);
    const socket = connect(new URL(url).port, '127.0.0.1').pause();
    later(() => socket.destroy());
    const post = `POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${12 * MB}\r\n\r\n${large(12)}`;
    await new Promise((sent) =>
      socket.write(`${post}GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n`, sent),
    );
    expect((await text(socket)).match(/(?<=HTTP\/1.1 )\d+/g)).toEqual(['401', '200']);
  });

  test("a run holds its prompt until it ends, and a session's history counts", async () => {
    const { held, user } = await startShared({ replies: [{ script: 'a' }, STALL] }, LIMITS);
    await readEvents(await user.post({ input: large(1.5), session_id: 'long' }));
    const [{ runId }] = await readEvents(await user.post({ input: large(1.5) }), 2);
    expect(await errorOf(user.post({ input: large(1) }))).toMatchObject({ status: 429, code: 'too_much_data' });
    const followUp = await readEvents(await user.post({ input: 'q', session_id: 'long' }));
    expect(followUp.at(-1).error).toMatchObject({ code: 'rate_limited', providerCode: 'too_much_data' });
    await user.client.stop(runId);
    expect(await held('incoming')).toBe(0);
  });

  test('a large WebSocket message is parsed only once its token is checked', async () => {
    const { url, token, held } = await startShared({ script: 'fine' }, LIMITS);
    const client = await openSocket(url);
    client.socket.send(`{"id":1,"token":"wrong","data":${large(1)}`);
    expect(await client.last(1)).toMatchObject({ code: 401 });
    client.send(2, 'chat', { input: large(1) }, token);
    await client.last(2);
    const nested = { id: 9, token: 'wrong' };
    client.socket.send(
      JSON.stringify({ data: { nested, input: large(1), again: nested }, command: 'chat', id: 3, token }),
    );
    await client.last(3);
    expect([client.textOf(2), client.textOf(3), await held('incoming')]).toEqual(['fine', 'fine', 0]);
  });

  test("after a large message with no valid token, a stranger's next is cut short and a known user's is not", async () => {
    const { url, token } = await startShared({ script: 'fine' }, LIMITS);
    const [known, stranger] = [await openSocket(url), await openSocket(url)];
    known.send(1, 'chat', { input: 'q' }, token);
    stranger.send(1, 'chat', { input: large(1.5) }, 'wrong');
    await Promise.all([known.last(1), stranger.last(1)]);
    stranger.socket.on('error', () => {});
    stranger.send(2, 'chat', { input: large(1.5) }, 'wrong');
    await until(() => stranger.socket.readyState !== stranger.socket.OPEN, 'the socket to close');
    known.send(2, 'chat', { input: large(1.5) }, token);
    expect([(await known.last(2)).code, stranger.of(2)]).toEqual([200, []]);
  });

  test('sockets that never finish a message are closed past the share of strangers', async () => {
    const { url, held } = await startShared({}, LIMITS);
    const sockets = await Promise.all(times(4, async () => (await openSocket(url)).socket));
    for (const socket of sockets) socket.on('error', () => {}).send(large(1.5), { fin: false });
    await until(
      () => sockets.filter(({ readyState, OPEN }) => readyState === OPEN).length === 1,
      'all but one to close',
    );
    expect(await held('incoming')).toBeLessThan(2 * MB);
  });
});

describe('bytes going out', () => {
  test('are not held for a client that left before its reply was made', () => {
    const budget = new Budget(10 * MB, 10 * MB);
    const listeners = [];
    const responder = new Responder({ onClose: (listener) => listeners.push(listener), reply() {} }, {});
    responder.chargeTo(budget, 'a');
    for (const listener of listeners) listener();
    responder.reply(200, large(1));
    expect(budget.used).toBe(0);
  });

  async function withLargeRun(limits) {
    const relay = await startShared({ replies: [{ script: [large(12)] }, { script: 'fine' }] }, limits);
    const [{ runId }] = await readEvents(await relay.user.post({ input: 'q', session_id: 's' }));
    return { ...relay, runId };
  }

  test("past a user's share, each way of reading is refused or closed, and works again later", async () => {
    const { begin, held, user, other, runId, url, token } = await withLargeRun({ maxOutgoingBytes: 60 * MB });
    const stalled = begin(`GET /v1/runs/${runId}/events`);
    await until(async () => (await held('outgoing')) > 12 * MB, 'the reader to stall');
    for (const path of [`/v1/runs/${runId}`, '/v1/sessions/s']) expect((await user.send('GET', path)).status).toBe(429);
    for (const path of [`/v1/runs/${runId}/events`, '/api/chat/s/stream']) {
      const whole = await user
        .send('GET', path)
        .then(
          async (response) => response.ok && (await response.text()),
          () => false,
        )
        .catch(() => false);
      expect(whole, path).toBe(false);
    }
    const client = await openSocket(url);
    client.send(1, 'resume', { run_id: runId }, token);
    expect((await once(client.socket, 'close'))[0]).toBe(1013);
    expect((await other.client.ask('q').answer()).text).toBe('fine');

    stalled.destroy();
    await until(async () => (await held('outgoing')) === 0, 'all to be given back');
    expect((await user.client.attach(runId).answer()).text.length).toBe(12 * MB);
  });

  test.each(['/events', ''])('a client that takes nothing of /v1/runs/:id%s is cut off', async (route) => {
    const { begin, logs, runId } = await withLargeRun({ heartbeatMs: 30 });
    begin(`GET /v1/runs/${runId}${route}`);
    const line = await until(() => logs.find((entry) => entry.includes('"GET"')), 'the request to end');
    expect(JSON.parse(line)).toMatchObject({ status: 200, path: `/v1/runs/${runId}${route}` });
  });
});

test('a user has only so many requests open, over HTTP and WebSockets together', async () => {
  const { user, other, url, token } = await startShared(STALL, { maxRequestsPerUser: 2 });
  const client = await openSocket(url);
  client.send(1, 'chat', { input: 'q' }, token);
  const { run_id } = await client.heard(1, 'two');
  const reading = await user.events(run_id);
  expect(await errorOf(user.events(run_id))).toMatchObject({ status: 429, code: 'too_many_requests' });
  client.send(2, 'chat', { input: 'q' }, token);
  expect([(await client.last(2)).code, (await other.send('GET', '/v1/sessions')).status]).toEqual([429, 200]);
  await reading.body.cancel();
  await until(async () => (await user.send('GET', '/v1/sessions')).ok, 'the place to be free');
});
