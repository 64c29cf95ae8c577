import { expect } from 'vitest';
import { RelayClient } from '../../src/index.ts';
import { freePort, launch, scratchFile, until, untilListening } from '../support/processes.js';
import { errorOf, mockUpstream, numbered, readDroppingEachEvent, STALL, textOf } from '../support/relay.ts';

const REPLIES = {
  stall: STALL,
  large: { script: ['长'.repeat(300_000)] },
  'loans?': { script: 'SELECT amount FROM loans' },
};
const TABLES = [{ name: 'loans', columns: [{ name: 'amount' }] }];

/** Starts one of the applications in apps/, with a SQLite file for its store and a mock for its model. */
export async function startApp(program, args, { env, ...options } = {}) {
  const replyTo = ({ body }) =>
    Object.entries(REPLIES).find(([word]) => body.messages.at(-1).content.includes(word))?.[1];
  const mock = await mockUpstream({ script: numbered(8), intervalMs: 5, replies: replyTo });
  const settings = {
    store: scratchFile('relay.db'),
    models: { main: { url: mock.url } },
    doors: ['runs', 'openai', 'nl2sql', 'page', 'metrics'],
    catalogs: [{ source: [{ db: 'bank', tables: TABLES }], dialect: 'postgresql' }],
  };
  const port = await freePort();
  const running = launch(program, args, {
    ...options,
    env: { ...env, PORT: String(port), SETTINGS: JSON.stringify(settings) },
  });
  await untilListening(port).catch(() => expect.fail(running.out + running.err));
  const url = `http://127.0.0.1:${port}/ai`;
  return { running, mock, url, client: new RelayClient({ baseUrl: url, headers: { 'x-user': 'ann' } }) };
}

/** What must hold under every framework. */
export async function expectMounted({ url, mock, client, running }) {
  const headers = { 'x-user': 'ann', 'content-type': 'application/json' };
  const post = (path, body, init?) =>
    fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body), ...init });
  const events = (runId, after) => fetch(`${url}/v1/runs/${runId}/events?after=${after}`, { headers });

  const resumed = await readDroppingEachEvent(
    { post: (body) => post('/v1/runs', body), events },
    { input: 'q', session_id: 's' },
  );
  expect([textOf(resumed), mock.requests.length]).toEqual([numbered(8).join(''), 1]);
  expect((await client.ask(`large ${'长'.repeat(200_000)}`).answer()).text).toHaveLength(300_000);

  // A reader of a silent run gets its headers at once, long before the first heartbeat.
  const stalled = client.ask('stall');
  for await (const event of stalled) if (event.text?.includes('two')) break;
  const { runId } = await stalled.started;
  const silent = await fetch(`${url}/v1/runs/${runId}/events?after=3`, {
    headers,
    signal: AbortSignal.timeout(10_000),
  });
  expect([silent.status, silent.headers.get('x-app')]).toEqual([200, 'yes']);
  expect((await client.stop(runId)).status).toBe('cancelled');
  expect(await silent.text()).toContain('"aborted"');

  const leaving = new AbortController();
  await post(
    '/v1/chat/completions',
    { stream: true, messages: [{ role: 'user', content: 'stall' }] },
    { signal: leaving.signal },
  );
  leaving.abort();
  expect(await mock.requests.at(-1).closed).toBe('disconnected');
  await until(
    async () => /^tokenwire_readers 0$/m.test(await (await fetch(`${url}/metrics`)).text()),
    'readers to be freed',
  );

  expect((await post('/v1/sessions/s', { title: 'Renamed' }, { method: 'PATCH' })).ok).toBe(true);
  expect((await client.history('s')).title).toBe('Renamed');
  await client.deleteSession('s');

  const refused = (more) => errorOf(post('/v1/runs', { input: 'q' }, { headers: { ...headers, ...more } }));
  expect(await refused({ 'x-user': '' })).toMatchObject({ status: 401 });
  expect(await refused({ origin: 'https://other.example' })).toMatchObject({ status: 403 });

  // These two read files of the package: PostgreSQL's parser, and the page.
  expect(await (await post('/nl2sql/generate', { user_question: 'loans?' })).text()).toContain(
    '执行完成<generate_process>',
  );
  const page = await fetch(`${url}/`);
  const script = /<script[^>]* src="([^"]+)"/.exec(await page.text())[1];
  expect((await fetch(new URL(script, page.url))).headers.get('content-type')).toContain('javascript');
  expect(running.err.split('\n').filter((line) => /error/i.test(line) && !line.includes('"run_id"'))).toEqual([]);
}
