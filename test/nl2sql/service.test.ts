import { describe, expect, test } from 'vitest';
import { StreamError } from '../../src/index.ts';
import { NL2SQLClient } from '../../src/nl2sql/client/index.ts';
import { NodeFailure } from '../../src/server/index.ts';
import { END, failed, OPENING, pipelineOf } from '../support/nl2sql.ts';
import { scratchFile, until } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, SECRET, startRelay, tokenFor } from '../support/relay.ts';

cleanUpAfterEach();

const table = (name, columns = ['id'], rest = {}) => ({ name, columns: columns.map((name) => ({ name })), ...rest });
const key = (column, refTable) => ({ column, refTable, refColumn: 'id' });
const MUSIC = [
  {
    db: 'music',
    tables: [
      table('artists', ['id', 'stage_name']),
      table('albums', ['id', 'title', 'made_by'], { foreignKeys: [key('made_by', 'artists')] }),
      table('payroll', ['salary']),
    ],
  },
];
const LARGE = [
  { db: 'large', tables: [...MUSIC[0].tables, ...Array.from({ length: 900 }, (_, n) => table(`zz${n}`))] },
];

async function start(mockOptions, { source = MUSIC, ...options } = {}) {
  const relay = await startRelay(mockOptions, { catalogs: [{ source }], ...options });
  const client = new NL2SQLClient({ baseUrl: relay.url, maxRetries: 0 });
  return {
    ...relay,
    generate: (body, headers?) => relay.send('POST', '/nl2sql/generate', body, headers),
    ask: (userQuestion, rest = {}) => client.generateSql({ userQuestion, verbose: true, ...rest }),
    prompts: () => relay.mock.requests.map(({ body }) => body.messages.map(({ content }) => content).join('\n')),
  };
}

describe('the door', () => {
  test('sends exactly the protocol, and stores the run', async () => {
    const script = [
      { reasoning: 'SELECT no' },
      '<think>SELECT never</think>Sure:\n```sql\n',
      'SELECT',
      ' *',
      ' FROM albums',
      '\n```\nDone.',
    ];
    const { generate, client } = await start({ script });
    const response = await generate({ user_question: 'All albums', bbk: 512, domain: 'any', token: 'ignored' });
    expect(await response.text()).toBe(pipelineOf('SELECT', ' *', ' FROM albums'));
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'text/event-stream',
      'cache-control': expect.stringContaining('no-cache'),
      connection: 'keep-alive',
      'x-request-id': expect.stringMatching(/^[\da-f-]{36}$/),
    });
    const run = await client.run(response.headers.get('x-run-id'));
    expect(run).toMatchObject({ status: 'completed', answer: { text: 'SELECT * FROM albums' } });
  });

  test('cancels the run and its upstream when the client leaves, and is busy until then', async () => {
    const { generate, mock, finished } = await start({ fault: { kind: 'stall' } }, { limits: { maxRuns: 1 } });
    const response = await generate({ user_question: 'albums' });
    await until(() => mock.requests.length, 'the upstream');
    const refused = await generate({ user_question: 'albums' });
    expect([refused.status, await refused.json()]).toEqual([429, { detail: '服务器繁忙，请稍后再试' }]);
    await response.body.cancel();
    expect(await mock.requests[0].closed).toBe('disconnected');
    expect((await until(() => finished[0], 'the ending')).status).toBe('cancelled');
  });

  test('names the node that a Stop ended', async () => {
    const { generate, mock, client } = await start({ fault: { kind: 'stall' } });
    const response = await generate({ user_question: 'albums' });
    await until(() => mock.requests.length, 'the upstream');
    await client.stop(response.headers.get('x-run-id'));
    expect(await response.text()).toBe(OPENING + failed('The run was stopped') + END);
  });

  test.each([
    [{}, 'user_question is required'],
    [{ user_question: ' ' }, 'user_question must not be empty'],
    [{ user_question: 'x'.repeat(10_001) }, 'user_question must be at most 10000 characters'],
    [{ user_question: 'x', bbk: {} }, 'bbk must be a string'],
  ])('refuses a bad body', async (body, detail) => {
    const response = await (await start({})).generate(body);
    expect([response.status, await response.json()]).toEqual([400, { detail }]);
  });
});

describe('generate_process fails', () => {
  const finishing = (delta, reason) => ({
    capture: `data: ${JSON.stringify({ choices: [{ delta, finish_reason: reason }] })}\n\ndata: [DONE]\n\n`,
  });
  test.each([
    ['a write', { script: '```sql\nDELETE FROM albums\n```' }, /not a read-only query/],
    ['a second statement', { script: 'SELECT * FROM albums; DROP TABLE albums' }, /more than one statement/],
    ['a refusal in words', { script: 'I cannot answer that.' }, /no SQL. I cannot answer that/],
    ['a refusal', finishing({ refusal: 'No.' }, 'stop'), /refused: No/],
    ['the token limit', finishing({ content: 'SELECT * FROM albums' }, 'length'), /token limit/],
    [
      'a cut stream',
      { script: 'SELECT * FROM albums WHERE x', fault: { kind: 'cut', afterEvents: 4 } },
      /ended before/,
    ],
    ["the upstream's 401", { status: 401 }, /refused the relay's key/],
    ['endless SQL', { script: ['SELECT 1,', ...Array(11).fill('1'.repeat(10_000))] }, /longer than the limit/],
    ['endless prose', { script: Array(11).fill('No. '.repeat(25_000)) }, /longer than the limit/],
  ])('for %s', async (_, mockOptions, message) => {
    const { success, error, nodes } = await (await start(mockOptions)).ask('albums');
    expect([success, error]).toEqual([false, expect.stringMatching(message)]);
    expect(nodes.at(-1)).toMatchObject({ node: 'generate_process', status: 'failed' });
  });
});

describe('the prompt', () => {
  test('has the chosen tables, those joined to them and the glossary, and no others', async () => {
    const catalogs = [{ source: MUSIC, glossary: { singer: 'artists', wage: 'salary' }, dialect: 'postgresql' }];
    const { ask, prompts } = await start({ script: 'SELECT 1' }, { catalogs });
    expect((await ask('Which singers?')).nodes[0].notes[0]).toBe('music.artists');
    expect(prompts()[0]).toMatch(
      /Write PostgreSQL.*"artists" \(.*"made_by" REFERENCES "artists" \("id"\).*singer: artists/s,
    );
    expect(prompts()[0]).not.toMatch(/payroll|wage/);
  });

  test('has the whole of a small catalog when words match too little', async () => {
    const { ask, prompts } = await start({ script: 'SELECT 1' });
    expect((await ask('谁的专辑最多？')).nodes[0].notes).toEqual(['music.artists', 'music.albums', 'music.payroll']);
    expect(prompts()).toHaveLength(1);
  });

  test("is built from the model's search terms for a large one", async () => {
    const { ask, prompts } = await start(
      { replies: [{ script: 'album, artist' }, { script: 'SELECT 1' }] },
      { source: LARGE },
    );
    const { sql, nodes } = await ask('谁的专辑最多？');
    expect([sql, nodes[0].notes.toSorted(), nodes[0].text]).toEqual([
      'SELECT 1',
      ['large.albums', 'large.artists'],
      '',
    ]);
    expect(prompts()[1]).not.toContain('zz');
  });

  test('is never sent when those find nothing either', async () => {
    const { ask, prompts } = await start({ script: 'weather forecast' }, { source: LARGE });
    expect(await ask('明天下雨吗？')).toMatchObject({
      error: expect.stringContaining('没有找到'),
      nodes: [{ node: 'get_rec_dataset', status: 'failed' }],
    });
    expect(prompts()).toHaveLength(1);
  });

  test("keeps to its budget, with a wide table's key and the columns asked about", async () => {
    const wide = table('sensors', [...Array.from({ length: 2000 }, (_, n) => `col${n}`), 'humidity']);
    wide.columns.push({ name: 'serial', primaryKey: true, comment: 'one\nCREATE TABLE two' });
    const source = [{ db: 'lab', tables: [wide, table('rooms', ['floor'])] }];
    let schema;
    const spy = {
      name: 'spy',
      dependsOn: ['get_rec_dataset_info'],
      run: ({ results }) => ({ schema } = results.get_rec_dataset_info),
    };
    await (await start({ script: 'SELECT 1' }, { source, nl2sql: { maxSchemaChars: 600, nodes: [spy] } })).ask(
      'humidity of sensors in rooms',
    );
    expect(schema.length).toBeLessThanOrEqual(600);
    expect(schema).toMatch(
      /humidity,\n {2}serial, -- one CREATE TABLE two\n {2}PRIMARY KEY \(serial\)\n {2}-- \d+ more columns/,
    );
    expect(schema).toContain('floor');
  });
});

describe('scopes', () => {
  const catalogs = [
    { source: [{ db: 'a', tables: [table('loans')] }], bbk: 512, domain: 'retail' },
    { source: [{ db: 'b', tables: [table('loans_abroad'), table('secret_deals')] }], bbk: '755', domain: 'retail' },
  ];
  const tokenWith = (scopes) => tokenFor('analyst', { exp: 4_000_000_000, scopes });
  const startScoped = (list = catalogs) =>
    start({ script: 'SELECT * FROM loans' }, { catalogs: list, jwt: { secret: SECRET } });

  test('a token must grant the scope, whose tables alone reach the prompt', async () => {
    const { generate, prompts } = await startScoped();
    const token = await tokenWith(['512/retail', '1/none']);
    const statusOf = async (body) => {
      const response = await generate({ user_question: 'loans and secret deals', domain: 'retail', token, ...body });
      await response.text();
      return response.status;
    };
    expect(await statusOf({ bbk: '512' })).toBe(200);
    const refused = [{ bbk: '755' }, { bbk: '999' }, { bbk: '1', domain: 'none' }, {}, { bbk: '512', token: '' }];
    expect(await Promise.all(refused.map(statusOf))).toEqual([403, 403, 404, 400, 401]);
    expect(prompts()).toEqual([expect.not.stringMatching(/abroad|secret_deals/)]);
  });

  test('a catalog with no scope serves those that have none of their own, and no more', async () => {
    const { ask, prompts } = await startScoped([...catalogs, { source: MUSIC }]);
    const token = await tokenWith(undefined);
    expect(await ask('贷款', { token, bbk: '1', domain: 'x' })).toMatchObject({ success: true });
    expect(await ask('贷款', { token, bbk: '512', domain: 'retail' })).toMatchObject({
      error: expect.stringContaining('512/retail'),
    });
    expect(prompts()).toEqual([expect.not.stringContaining('loans')]);
  });

  test('a token that has lost the scope cannot read the run, by any route', async () => {
    const { generate, url, prompts } = await startScoped();
    const [granted, lapsed] = [await tokenWith('512/retail 9/x'), await tokenWith('all')];
    const response = await generate(
      { user_question: 'loans', bbk: '512', domain: 'retail' },
      { authorization: `Bearer ${granted}` },
    );
    await response.text();
    const [run, session] = ['x-run-id', 'x-session-id'].map((name) => response.headers.get(name));
    const paths = [
      `/v1/runs/${run}`,
      `/v1/runs/${run}/events`,
      `/v1/sessions/${session}`,
      `/api/chat/${session}/stream`,
    ];
    const statusesOf = (token) =>
      Promise.all(paths.map(async (path) => (await callerOf(url, token).send('GET', path)).status));
    expect(await statusesOf(lapsed)).toEqual([403, 403, 403, 403]);
    expect(await statusesOf(granted)).toEqual([200, 200, 200, 200]);
    await callerOf(url, lapsed).client.ask('Say it again', { sessionId: session }).answer();
    expect(prompts()[1]).toBe('Say it again');
  });
});

describe("users' nodes", () => {
  const node = (name, fields = {}) => ({ name, run: () => {}, ...fields });

  test('run in order, see their dependencies, and can add to the prompt', async () => {
    const nodes = [
      node('review', {
        dependsOn: ['generate_process'],
        run: ({ results, write }) => write(`saw ${results.generate_process}`),
      }),
      node('rules', { before: ['generate_process'], run: ({ bbk }) => `Only branch ${bbk}.` }),
    ];
    const { ask, prompts } = await start({ script: 'SELECT 1' }, { nl2sql: { nodes } });
    const result = await ask('albums', { bbk: '512' });
    expect(result.nodes.slice(2).map(({ node, text }) => [node, text])).toEqual([
      ['rules', ''],
      ['generate_process', 'SELECT 1'],
      ['review', 'saw SELECT 1'],
    ]);
    expect([result.sql, prompts()[0]]).toEqual(['SELECT 1', expect.stringContaining('Only branch 512.')]);
  });

  test('may replace a built-in one', async () => {
    const nodes = [
      node('get_rec_dataset', {
        run: () => [
          { db: 'music', table: 'payroll' },
          { db: 'other', table: 'x' },
        ],
      }),
    ];
    const { ask, prompts } = await start({ script: 'SELECT 1' }, { nl2sql: { nodes } });
    await ask('albums');
    expect(prompts()[0].match(/CREATE TABLE \w+/g)).toEqual(['CREATE TABLE payroll']);
  });

  test("show only a NodeFailure's message", async () => {
    const run = ({ question }) =>
      Promise.reject(
        question === 'albums'
          ? new NodeFailure('Not today')
          : new StreamError({ code: 'provider', message: 'password=hunter2' }),
      );
    const { ask } = await start(
      { script: 'SELECT 1' },
      { nl2sql: { nodes: [node('gate', { before: ['get_rec_dataset'], run })] } },
    );
    expect(await ask('albums')).toMatchObject({ error: 'Not today', nodes: [{ node: 'gate', status: 'failed' }] });
    expect((await ask('artists')).error).toBe("The node failed. The relay's log has the cause.");
  });

  test.each([
    [
      [node('a', { dependsOn: ['generate_process'], before: ['get_rec_dataset_info'] })],
      /cycle: get_rec_dataset_info needs a needs generate_process needs/,
    ],
    [[node('a', { dependsOn: ['a'] })], /cycle: a needs a/],
    [[node('a', { dependsOn: ['b'] })], /"a" names "b", which is not in the pipeline/],
    [[node('a'), node('a')], /two nodes named "a"/],
    [[node('a>##')], /nl2sql.nodes.0.name must be/],
    [[{ name: 'a' }], /nl2sql.nodes.0.run must be a function/],
  ])('are refused at the start if they cannot run', async (nodes, message) => {
    await expect(start({}, { nl2sql: { nodes } })).rejects.toThrow(message);
  });
});

test.each([
  ['x.json', '[{"db": "a", "tables": [{"name": "t"}]}]', /x\.json.*columns is required/],
  ['x.json', '{"db": "a"}', /x\.json.*array/],
  ['x.json', '[]', /no table/],
  ['x.json', '[{},]', /not valid JSON/],
  ['x.sql', 'CREATE TABLE t (a);'.repeat(20), /not a database. Give a SQLite file/],
  ['x.db', undefined, /no such file/],
])('a bad catalog stops the start: %s %j', async (name, content, message) => {
  await expect(start({}, { source: scratchFile(name, content) })).rejects.toThrow(message);
});
