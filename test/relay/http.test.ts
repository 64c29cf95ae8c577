import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { createRelay } from '../../src/server/index.ts';
import { callerOf, cleanUpAfterEach, errorOf, listen, readEvents, startRelay, textOf } from '../support/relay.ts';

cleanUpAfterEach();

const statusOf = async (pending) => (await pending).status;

describe('a bad request', () => {
  test('is a 400 that names the field', async () => {
    const { post, mock } = await startRelay();
    const message = { role: 'user', content: 'q' };
    for (const [body, field] of [
      [{}, 'input'],
      [{ input: ' ' }, 'input'],
      [{ input: 1 }, 'input'],
      [{ input: 'q', messages: [message] }, 'input'],
      [{ messages: [] }, 'messages'],
      [{ messages: [message, { role: 'robot', content: 'q' }] }, 'messages.1.role'],
      [{ messages: [{ role: 'user' }] }, 'messages.0.content'],
      [{ input: 'q', model: 'constructor' }, 'model'],
      [{ input: 'q', session_id: 'a\r\nb' }, 'session_id'],
      [{ input: 'q', sessionId: 's' }, 'sessionId'],
      [{ input: 'q', api_base: 'elsewhere' }, 'api_base'],
      [{ input: 'q', stream: false }, 'stream'],
    ]) {
      expect(await errorOf(post(body))).toMatchObject({ status: 400, field, message: expect.stringContaining(field) });
    }
    for (const [body, cause] of [
      ['{"input":', 'JSON'],
      ['[]', 'JSON object'],
      [Buffer.from('{"input":"\xc4\xe3\xba\xc3"}', 'latin1'), 'UTF-8'],
      [`{"input":"q","tools":${'['.repeat(9000)}${']'.repeat(9000)}}`, 'nest'],
    ]) {
      expect(await errorOf(post(body))).toMatchObject({ status: 400, message: expect.stringContaining(cause) });
    }
    expect(mock.requests).toEqual([]);
  });

  test('past the size limit is a 413, with or without a length', async () => {
    const { post, url } = await startRelay({}, { limits: { maxRequestBytes: 100 } });
    const body = JSON.stringify({ input: 'x'.repeat(100) });
    expect(await statusOf(post(body))).toBe(413);
    expect(
      await statusOf(fetch(`${url}/v1/runs`, { method: 'POST', body: new Blob([body]).stream(), duplex: 'half' })),
    ).toBe(413);
  });
});

describe('without auth', () => {
  const statusWith = (url, headers) =>
    new Promise((resolve) =>
      request(`${url}/v1/sessions`, { headers }, (response) => resolve(response.resume().statusCode)).end(),
    );

  test('serves only this machine, and ignores tokens', async () => {
    const { url } = await startRelay();
    for (const headers of [
      { host: 'rebound.example' },
      { origin: 'https://site.example' },
      { origin: 'null' },
      { 'x-forwarded-for': '127.0.0.1' },
    ]) {
      expect(await statusWith(url, headers), JSON.stringify(headers)).toBe(403);
    }
    for (const headers of [
      { origin: url },
      { host: 'localhost:8000' },
      { host: '[::1]:8000' },
      { authorization: 'Bearer x' },
    ]) {
      expect(await statusWith(url, headers), JSON.stringify(headers)).toBe(200);
    }
  });
});

test('takes a whole URL for the target of a request', async () => {
  const { url } = await startRelay();
  const status = await new Promise((resolve) =>
    request(url, { path: `${url}/v1/models` }, (response) => resolve(response.resume().statusCode)).end(),
  );
  expect(status).toBe(200);
});

test('CORS allows exact origins, on streams and errors too', async () => {
  const origin = 'https://app.example';
  const { send, post } = await startRelay({}, { corsOrigins: [origin] });
  const allowed = async (pending) => (await pending).headers.get('access-control-allow-origin');
  const preflight = await send('OPTIONS', '/v1/runs', undefined, {
    origin,
    'access-control-request-headers': 'idempotency-key',
  });
  expect([preflight.status, preflight.headers.get('access-control-allow-headers')]).toEqual([204, 'idempotency-key']);
  expect([await allowed(post({ input: 'q' }, { origin })), await allowed(post({}, { origin }))]).toEqual([
    origin,
    origin,
  ]);
  expect(await allowed(post({ input: 'q' }, { origin: `${origin}.evil.example` }))).toBeNull();
});

test("mounts under a path in a user's server, behind its body parser and with its own auth", async () => {
  const onFinish = () => Promise.reject({ code: 500, message: 'the prompt' });
  const authenticate = ({ headers }) => headers['x-user'];
  const { relay, logs } = await startRelay({ script: 'hi' }, { basePath: '/ai', authenticate, onFinish });
  const url = await listen(async (incoming, response) =>
    relay.handle(Object.assign(incoming, { body: await json(incoming) }), response),
  );
  const { post } = callerOf(`${url}/ai`);
  expect(await errorOf(post({ input: 'q' }))).toMatchObject({ status: 401, code: 'unauthorized' });
  expect(await statusOf(post({ input: 'q' }, { 'x-user': 'u', origin: 'https://site.example' }))).toBe(403);
  expect(textOf(await readEvents(await post({ input: 'q' }, { 'x-user': 'u' })))).toBe('hi');
  expect(logs.join()).toMatch(/^(?!.*the prompt).*onFinish failed/);
});

test('sends a heartbeat, with no blank line, while the upstream is silent', async () => {
  const { post } = await startRelay({ script: [{ waitMs: 200 }, 'hi'] }, { limits: { heartbeatMs: 30 } });
  expect(await (await post({ input: 'q' })).text()).toMatch(/\n\n(?:: keep-alive\n){2,}id: 2\n/);
});

test('counts runs, tokens and times, and logs request and trace ids', async () => {
  const { post, send, logs, mock } = await startRelay({ script: ['a', 'b'] });
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  await readEvents(await post({ input: 'q' }, { traceparent, 'x-request-id': 'r-1' }));
  const metrics = await (await send('GET', '/metrics')).text();
  for (const line of [
    'runs_total{status="completed"} 1',
    'tokens_total{kind="output"} 2',
    'time_to_first_token_seconds_count 1',
  ]) {
    expect(metrics).toContain(`tokenwire_${line}\n`);
  }
  expect(metrics).toMatch(/tokenwire_commit_seconds_count [1-9]/);
  expect(mock.requests[0].headers.traceparent).toBe(traceparent);
  expect(logs.map(JSON.parse)).toContainEqual(
    expect.objectContaining({ request_id: 'r-1', trace_id: 'a'.repeat(32), message: 'Run completed' }),
  );
});

test.each([
  [{ jwt: { secret: 'short' } }, 'jwt.secret must be at least 32'],
  [{ jwt: { jwksUrl: 'https://keys.example' } }, 'jwt needs an issuer'],
  [{ models: { a: { url: 'localhost:8080' } } }, 'models.a.url must be a URL'],
  [{ models: { a: { url: 'http://a.example', key: 'k' } } }, 'models.a.key is not a known field'],
  [{ corsOrigins: ['*'] }, 'corsOrigins.0 must be an exact origin'],
  [{ limits: { maxRuns: '5' } }, 'limits.maxRuns must be a number'],
  [{ logger: true }, 'logger must be false'],
  [{ store: 'host=db password=x' }, 'postgres://'],
  [{ store: 'mysql://db.example' }, 'postgres://'],
])('refuses the settings %j', async (options, message) => {
  await expect(createRelay({ store: ':memory:', ...options })).rejects.toThrow(message);
});
