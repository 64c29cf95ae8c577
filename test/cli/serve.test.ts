import { expect, test } from 'vitest';
import { CLI, freePort, launch, scratchFile, serve, startListener, tokenwire, until } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, mockUpstream, readUpTo, SECRET, STALL } from '../support/relay.ts';
import { failureOf } from '../support/streams.ts';

cleanUpAfterEach();

const serveWith = (flags, env = {}) =>
  startListener([CLI, 'serve', '--port', '0', '--store', scratchFile('a.db'), ...flags], { env });

test('with nothing set, the demo model answers and says what it is', async () => {
  const { url, out } = await serveWith([]);
  expect(out).toContain(`tokenwire ask --url ${url} "Hello"`);
  expect(await tokenwire(['ask', '--url', url, '你好'])).toEqual({
    code: 0,
    out: expect.stringContaining('演示模型'),
    err: '',
  });
});

test('serves the page and the metrics, unless its config file names other doors', async () => {
  const statusesWith = async (settings) => {
    const { url } = await serve(settings);
    return Promise.all(['/', '/metrics', '/v1/sessions'].map(async (path) => (await fetch(url + path)).status));
  };
  expect(await statusesWith({})).toEqual([200, 200, 200]);
  expect(await statusesWith({ doors: ['runs'] })).toEqual([404, 404, 200]);
});

test('mock, serve, token and ask work together', async () => {
  const mock = await startListener([
    CLI,
    'mock',
    '--port',
    '0',
    '--text',
    'Hi there',
    '--api-key',
    'k',
    '--split',
    '7',
  ]);
  const env = { TOKENWIRE_UPSTREAM_KEY: 'k', TOKENWIRE_JWT_SECRET: SECRET };
  const { url } = await serveWith(['--upstream', mock.url, '--model', 'm'], env);
  const token = (await tokenwire(['token', '--user', 'u', '--scope', '512/retail'], { env })).out.trim();
  expect(JSON.parse(atob(token.split('.')[1]))).toMatchObject({ sub: 'u', scopes: ['512/retail'] });
  expect(await tokenwire(['ask', '--url', url, 'q'], { env: { TOKENWIRE_TOKEN: token } })).toEqual({
    code: 0,
    out: 'Hi there\n',
    err: '',
  });
  expect(await tokenwire(['ask', '--url', url, 'q'])).toMatchObject({
    code: 1,
    err: expect.stringContaining('tokenwire token'),
  });
});

test('after kill -9, a finished answer is there and a running one ends interrupted', async () => {
  const mock = await mockUpstream({ replies: [{ script: 'whole answer' }, STALL] });
  const settings = { store: scratchFile('a.db'), models: { m: { url: mock.url } }, limits: { leaseMs: 1000 } };
  const port = await freePort();
  const first = await serve(settings, { port });
  const { client } = callerOf(first.url);
  const finished = client.ask('q');
  await finished.answer();
  const running = client.ask('q');
  await readUpTo(running, 'two');
  await first.kill('SIGKILL');

  await serve(settings, { port });
  const { runId } = await finished.started;
  expect(await client.run(runId)).toMatchObject({ status: 'completed', answer: { text: 'whole answer' } });
  expect((await client.attach(runId).answer()).text).toBe('whole answer');
  expect(await failureOf(running.answer())).toMatchObject({ code: 'interrupted', partial: { text: 'one two ' } });
  expect(mock.requests).toHaveLength(2);
});

test('Ctrl-C in ask stops the run, and SIGTERM ends the relay cleanly', async () => {
  const mock = await mockUpstream(STALL);
  const relay = await serve({ models: { m: { url: mock.url } } });
  const ask = launch(process.execPath, [CLI, 'ask', '--url', relay.url, 'q']);
  await until(() => ask.out === 'one two ', 'the answer to begin');
  expect([await ask.kill('SIGINT'), await mock.requests[0].closed, await relay.kill('SIGTERM')]).toEqual([
    130,
    'disconnected',
    0,
  ]);
  expect(relay.err.trim().split('\n').map(JSON.parse)).toContainEqual(
    expect.objectContaining({ msg: 'Run cancelled' }),
  );
});

test('each mistake gives one line with its cause and its fix', async () => {
  const taken = new URL((await mockUpstream()).url).port;
  const config = (text) => ['serve', '--config', scratchFile('config.json', text)];
  const cases = [
    [['serve', '--port', taken, '--store', scratchFile('a.db')], /already in use.*--port/],
    [['mock', '--port', taken], /already in use.*--port/],
    [['serve', '--store', `${scratchFile('file', '')}/a.db`], /Cannot open the store.*ENOTDIR.*--store/],
    [
      ['serve', '--store', `postgres://u:hidden@127.0.0.1:${await freePort()}/db`],
      /^(?!.*hidden).*ECONNREFUSED.*Check the URL/,
    ],
    [['serve', '--host', '0.0.0.0'], /needs auth.*TOKENWIRE_JWT_SECRET/],
    [['serve', '--upstream', 'http://127.0.0.1/v1'], /needs --model/],
    [config('\ufeff{\r\n"store": "a",\r\n}'), /not valid JSON at line 3/],
    [config('{"limits": {"maxRun": 1}}'), /limits.maxRun is not a known field/],
    [config(`{"store": "\${UNSET_NAME}"}`), /UNSET_NAME, which is not set/],
    [['ask', '--url', `http://127.0.0.1:${await freePort()}`, 'q'], /ECONNREFUSED.*tokenwire serve/],
  ];
  for (const [args, message] of cases) {
    const { code, out, err } = await tokenwire(args);
    expect([code > 0, out, err.trimEnd().split('\n')]).toEqual([true, '', [expect.stringMatching(message)]]);
  }
});
