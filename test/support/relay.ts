import { once } from 'node:events';
import { createServer } from 'node:http';
import { SignJWT } from 'jose';
import { afterEach, beforeEach } from 'vitest';
import { createSseParser, RelayClient } from '../../src/index.ts';
import { DOOR_NAMES } from '../../src/server/door-names.ts';
import { createRelay } from '../../src/server/index.ts';
import { startMock } from '../../src/testing/index.ts';
import { checkpoint, later } from './processes.js';

export const SECRET = 'a test secret that is long enough to be accepted';
export const STALL = { script: ['one ', 'two '], fault: { kind: 'stall', afterEvents: 2 } };

export function cleanUpAfterEach() {
  let undo;
  beforeEach(() => {
    undo = checkpoint();
  });
  afterEach(() => undo(), 30_000);
}

export function tokenFor(sub, claims = { exp: 4_000_000_000 }, secret = SECRET) {
  return new SignJWT({ sub, ...claims }).setProtectedHeader({ alg: 'HS256' }).sign(new TextEncoder().encode(secret));
}

export async function mockUpstream(options = {}) {
  const mock = await startMock(options);
  later(mock.close);
  return mock;
}

export async function listen(handler, upgrade?) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  if (upgrade) server.on('upgrade', upgrade);
  await once(server, 'listening');
  later(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Calls a relay over HTTP, raw or through `RelayClient`. */
export function callerOf(url, token?) {
  const send = (method, path, body?, headers = {}) =>
    fetch(url + path, {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: typeof body === 'object' && !ArrayBuffer.isView(body) ? JSON.stringify(body) : body,
    });
  return {
    url,
    send,
    post: (body, headers?) => send('POST', '/v1/runs', body, headers),
    events: (runId, cursor?) =>
      send('GET', `/v1/runs/${runId}/events`, undefined, cursor ? { 'last-event-id': cursor } : {}),
    client: new RelayClient({ baseUrl: url, token, retryForMs: 20_000 }),
  };
}

/** A relay in this process, in front of a mock. `finished` and `logs` gather what it reports. */
export async function startRelay(mockOptions = {}, { model, limits, ...options } = {}) {
  const mock = mockOptions.url ? mockOptions : await mockUpstream(mockOptions);
  const [finished, logs] = [[], []];
  const log = (fields, message) => logs.push(JSON.stringify({ ...fields, message }));
  const relay = await createRelay({
    store: ':memory:',
    doors: DOOR_NAMES.filter((name) => name !== 'nl2sql' || options.catalogs?.length),
    models: { main: { url: mock.url, ...model } },
    limits: { drainMs: 0, ...limits },
    logger: { info: log, warn: log, error: log },
    onFinish: (run) => finished.push(run),
    ...options,
  });
  const url = await listen(relay.handle, relay.upgrade);
  later(relay.close);
  return { ...callerOf(url), mock, relay, finished, logs };
}

/** Reads SSE events as `{id, ...event}`, and disconnects after `count` of them. */
export async function readEvents(response, count = Infinity) {
  const events = [];
  const parser = createSseParser({
    onEvent: ({ data, lastEventId }) => events.push({ id: lastEventId, ...JSON.parse(data) }),
  });
  for await (const chunk of response.body) {
    parser.feed(chunk);
    if (events.length >= count) break;
  }
  return events.slice(0, count);
}

/** Reads a new run, dropping the connection after every event. */
export async function readDroppingEachEvent(caller, body) {
  const events = await readEvents(await caller.post(body), 1);
  while (!['finish', 'error'].includes(events.at(-1).type)) {
    events.push(...(await readEvents(await caller.events(events[0].runId, events.at(-1).id), 1)));
  }
  return events;
}

export const textOf = (events) => events.map((event) => (event.type === 'text' ? event.text : '')).join('');

/** Reads a stream until it has given this text, and leaves it open. */
export async function readUpTo(stream, text) {
  const iterator = stream[Symbol.asyncIterator]();
  for (let seen = ''; !seen.includes(text); ) seen += textOf([(await iterator.next()).value]);
  return stream.started;
}

export async function errorOf(pending) {
  const response = await pending;
  return { status: response.status, ...(await response.json()).error };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const numbered = (count) => times(count, (index) => `${index}词 `);
