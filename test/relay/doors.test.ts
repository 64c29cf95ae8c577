import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { Driver } from '../../src/server/driver.ts';
import { StoreError } from '../../src/store/store-error.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, numbered, readEvents, STALL, startRelay } from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';

cleanUpAfterEach();

const MESSAGES = [{ role: 'user', content: 'q' }];
const UI_CHAT = { id: 's', messages: [{ role: 'user', parts: [{ type: 'text', text: 'q' }] }] };

describe('the setting "doors"', () => {
  const ROUTES = [
    'GET /',
    'GET /metrics',
    'GET /healthz',
    'GET /v1/models',
    'GET /v1/sessions',
    'POST /v1/chat/completions',
    'POST /api/chat',
    'POST /chat/stream',
    'POST /nl2sql/generate',
  ];
  async function servedBy(options) {
    const { send, url } = await startRelay({}, options);
    const statuses = await Promise.all(ROUTES.map(async (route) => (await send(...route.split(' '))).status));
    const socket = await openSocket(url).then(
      () => ['/ws'],
      () => [],
    );
    return [...ROUTES.filter((_, at) => statuses[at] !== 404).map((route) => route.split(' ')[1]), ...socket].join(' ');
  }

  test.each([
    [{ doors: undefined }, '/healthz /v1/models /v1/sessions /v1/chat/completions /api/chat /chat/stream /ws'],
    [{ doors: ['ai-sdk'], catalogs: [{ source: ':sample:' }] }, '/healthz /api/chat'],
    [{ doors: ['page', 'runs', 'metrics'] }, '/ /metrics /healthz /v1/models /v1/sessions'],
  ])('%j serves %s', async (options, routes) => expect(await servedBy(options)).toBe(routes));

  test('by default, has NL2SQL where there is a catalog', async () => {
    expect(await servedBy({ doors: undefined, catalogs: [{ source: ':sample:' }] })).toContain('/nl2sql/generate');
  });

  test.each([
    [['chat'], 'doors.0 must be one of: runs, openai'],
    [['page'], 'doors needs runs with page'],
    [['nl2sql'], 'doors cannot name nl2sql with no catalogs'],
  ])('refuses %j', (doors, message) => expect(startRelay({}, { doors })).rejects.toThrow(message));
});

describe('a request that offers HTTP/2', () => {
  const offer = (url, path, body) =>
    new Promise((resolve, reject) => {
      const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
      request(url + path, { method: body ? 'POST' : 'GET', headers }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });

  test('is served as any other, with its body and a long stream', async () => {
    const script = numbered(20).map((word) => word.repeat(20_000));
    const { url, mock } = await startRelay({ script });
    expect(await text(await offer(url, '/v1/models'))).toContain('"main"');
    const input = 'q'.repeat(500_000);
    const events = await readEvents({ body: await offer(url, '/v1/runs', { input }) });
    expect([events.length, mock.requests[0].body.messages[0].content === input]).toEqual([22, true]);
  });

  test('is seen to leave', async () => {
    const { url, finished } = await startRelay(STALL);
    (await offer(url, '/v1/chat/completions', { messages: MESSAGES, stream: true })).destroy();
    expect((await until(() => finished[0], 'the run to end')).status).toBe('cancelled');
  });
});

describe('text that the model takes back', () => {
  const retracting = (before) => async (_, emit) => {
    for (const piece of before) await emit({ type: 'text', text: piece });
    await emit({ type: 'replace', text: 'right' });
    await emit({ type: 'text', text: ' again' });
  };
  const STREAMS = [
    ['/v1/chat/completions', { messages: MESSAGES, stream: true }],
    ['/api/chat', UI_CHAT],
    ['/chat/stream', { q: 'q' }],
  ];

  test.each(STREAMS)('ends %s in an error', async (path, body) => {
    const { send } = await startRelay({}, { models: { m: retracting(['wrong']) } });
    const frames = await (await send('POST', path, body)).text();
    expect(frames).toMatch(/wrong.*took back its answer/s);
    expect(frames).not.toMatch(/again|"finish"|"finish_reason":"/);
  });

  test.each(STREAMS)('is no error on %s if none had been sent', async (path, body) => {
    const { send } = await startRelay({}, { models: { m: retracting([]) } });
    expect(await (await send('POST', path, body)).text()).toMatch(/^(?!.*took back).*right.*again/s);
  });

  test('is left out of an unstreamed completion', async () => {
    const { send } = await startRelay({}, { models: { m: retracting(['wrong']) } });
    const { choices } = await (await send('POST', '/v1/chat/completions', { messages: MESSAGES })).json();
    expect(choices[0].message.content).toBe('right again');
  });
});

test.each([
  ['/v1/runs', '"input":"q"'],
  ['/v1/chat/completions', `"messages":${JSON.stringify(MESSAGES)}`],
  ['/api/chat', JSON.stringify(UI_CHAT).slice(1, -1)],
])('%s passes a large integer on unchanged', async (path, fields) => {
  let sent;
  const { send } = await startRelay({}, { models: { m: async ({ params }) => void (sent = JSON.stringify(params)) } });
  await (await send('POST', path, `{${fields},"seed":9007199254740993}`)).text();
  expect(sent).toBe('{"seed":9007199254740993}');
});

test('only a failure of the store is blamed on the store', () => {
  const logged = [];
  const driver = new Driver(null, null, { trouble: (what) => logged.push(what), threw: (what) => logged.push(what) });
  const codes = [new StoreError(new Error('down')), new Error('a mistake'), 'text'].map(
    (error) => driver.explain(error, {}).code,
  );
  expect([codes, logged.length]).toEqual([['store_unavailable', 'internal', 'internal'], 3]);
});
