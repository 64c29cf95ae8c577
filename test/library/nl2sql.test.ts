import { describe, expect, test } from 'vitest';
import { NL2SQLClient, NL2SQLEventType, SSEParser } from '../../src/nl2sql/client/index.ts';
import { completed, dict, END, failed, NODES, OPENING, pipelineOf, started } from '../support/nl2sql.ts';
import { bytesOf, splittings } from '../support/streams.ts';

const PIECES = ['SELECT', ' 名称', " FROM t WHERE a = '", '##开始执行<x>##', "\n😀'"];
const BODY = pipelineOf(...PIECES);
const CALLS = [
  ...NODES.slice(0, 2).flatMap((node) => [`start ${node}`, `complete ${node}`]),
  'start generate_process',
  ...PIECES.map((piece) => `generate_process ${piece}`),
  'complete generate_process',
  'end',
];

function watched() {
  const calls = [];
  const parser = new SSEParser();
  parser.onNodeStart = (node) => calls.push(`start ${node}`);
  parser.onNodeComplete = (node) => calls.push(`complete ${node}`);
  parser.onDataChunk = (node, chunk) => calls.push(`${node} ${chunk}`);
  parser.onError = (node, message) => calls.push(`error ${node} ${message}`);
  parser.onEnd = () => calls.push('end');
  return { parser, calls };
}

describe('SSEParser', () => {
  const stripped = BODY.replaceAll('\n\n', '\n');
  const ways = {
    whole: (text) => [text],
    'without its last line break': (text) => [text.trimEnd()],
    'by blocks': (text) => text.split(/(?<=\n\n)/),
    'by lines with their endings': (text) => text.split(/(?<=\n)/),
    'by lines without them': (text) => text.trimEnd().split('\n'),
    'by CRLF lines': (text) => text.replaceAll('\n', '\r\n').split(/(?<=\n)/),
    'by lines that keep their CR': (text) => text.replaceAll('\n', '\r\n').split('\n'),
  };

  test.each(Object.keys(ways))('reads a stream and a log with no blank lines %s', (way) => {
    for (const text of [BODY, stripped]) {
      const { parser, calls } = watched();
      for (const part of ways[way](text)) parser.parseLine(part);
      expect(calls).toEqual(CALLS);
      expect(parser.getNodeResult('generate_process')).toBe(PIECES.join(''));
    }
  });

  test('reads bytes wherever they are cut', () => {
    for (const chunks of [...splittings(bytesOf(BODY)), ...splittings(bytesOf(stripped))]) {
      const { parser, calls } = watched();
      for (const chunk of chunks) parser.feed(chunk);
      expect(calls).toEqual(CALLS);
    }
  });

  test('takes written-out line breaks for real ones, except in the payload', () => {
    const { parser, calls } = watched();
    parser.parseLine('event: message\\ndata: {"node": "a", "msg": "##开始执行<a>##"}\\n\\n');
    parser.parseLine('event: dict\\ndata: {"node": "a", "msg": "x\\ny \\"\\\\n"}\\n\\n');
    expect(calls).toEqual(['start a', 'a x\ny "\\n']);
  });

  test('waits for an event whose data takes several lines, or comes before its name', () => {
    const { parser, calls } = watched();
    const lines = [
      'event: dict',
      'data: {"node": "a", "msg": "1", "x": {}',
      'data: }',
      '',
      'data: {"node": "a", "msg": "2"}',
      'event: dict',
      '',
    ];
    for (const line of lines) parser.parseLine(line);
    expect(calls).toEqual(['a 1', 'a 2']);
  });

  test('keeps nodes and tasks apart', () => {
    const { parser } = watched();
    parser.parseLine(
      dict('a', 'n', 2) + dict('x', 'n', 1) + dict('!', 'other') + dict('b', 'n', 2) + dict('y', 'n', 1),
    );
    expect([2, 1, 3, undefined].map((task) => parser.getNodeResult('n', task))).toEqual(['ab', 'xy', '', 'ab\nxy']);
    expect(['other', 'constructor'].map((node) => parser.getNodeResult(node))).toEqual(['!', '']);
  });

  test.each([
    [failed('错误详情') + END, ['error generate_process 错误详情', 'end']],
    [failed('no end follows'), ['error generate_process no end follows']],
    [dict('SELECT'), ['generate_process SELECT', 'error  The stream ended before its answer did']],
    [`${started('a')}event: dict\ndata: {"node": \n\n${END}`, ['start a', 'error  A payload is not valid JSON']],
  ])('reports a failure once: %j', (text, expected) => {
    const { parser, calls } = watched();
    parser.feed(text);
    parser.end();
    expect(calls).toEqual(expected);
  });

  test('forgets a stream, even half a line of it, on reset', () => {
    const { parser, calls } = watched();
    parser.feed(`${dict('old')}event: dict\ndata: {"no`);
    parser.reset();
    parser.feed(BODY);
    expect(calls.slice(1)).toEqual(CALLS);
    expect(parser.getNodeResult('generate_process')).toBe(PIECES.join(''));
  });
});

describe('NL2SQLClient', () => {
  const QUESTION = { userQuestion: '有多少客户？', bbk: '512', domain: 'retail', token: 'a-long-secret-token' };
  const ok = (body) => new Response(body, { headers: { 'x-request-id': 'r-1' } });
  const busy = (retryAfter = '0') =>
    Response.json({ detail: '服务器繁忙，请稍后再试' }, { status: 429, headers: { 'retry-after': retryAfter } });

  function clientOf(reply, options = {}) {
    const requests = [];
    const fetch = async (url, init) => reply(requests.push({ url, ...init }), init);
    return { requests, client: new NL2SQLClient({ baseUrl: 'http://host/', fetch, ...options }) };
  }

  test('resolves the SQL, the request id and the nodes', async () => {
    const { client, requests } = clientOf(() => ok(BODY));
    const soFar = [];
    const result = await client.generateSql({
      ...QUESTION,
      onProgress: ({ nodes }) => soFar.push(nodes.at(-1).status),
    });
    expect(result).toMatchObject({ success: true, sql: PIECES.join(''), error: null, requestId: 'r-1' });
    expect(result.nodes).toMatchObject(
      NODES.map((node) => ({ node, status: 'complete', durationMs: expect.any(Number) })),
    );
    expect(soFar.slice(0, 3)).toEqual(['running', 'complete', 'running']);
    const [{ url, body, headers }] = requests;
    expect([url, headers.get('authorization')]).toEqual(['http://host/nl2sql/generate', 'Bearer a-long-secret-token']);
    expect(JSON.parse(body)).toEqual({ user_question: '有多少客户？', bbk: '512', domain: 'retail' });
  });

  test('streams the events', async () => {
    const events = [];
    const { client } = clientOf(() => ok(started('a') + dict('x', 'a', 3) + completed('a') + END));
    for await (const event of client.generateSqlStream(QUESTION)) events.push(event);
    expect(events).toEqual([
      { event: NL2SQLEventType.MESSAGE, node: 'a', message: '\n##开始执行<a>##\n', task: -1 },
      { event: NL2SQLEventType.DICT, node: 'a', message: 'x', task: 3 },
      { event: NL2SQLEventType.MESSAGE, node: 'a', message: '\n##执行完成<a>##\n', task: -1 },
      { event: NL2SQLEventType.END, node: '', message: '[Done]', task: -1 },
    ]);
  });

  test('takes the path and body of another server', async () => {
    const options = { path: 'api/v2/sql', body: ({ userQuestion, token }) => ({ q: userQuestion, token }) };
    const { client, requests } = clientOf(() => ok(BODY), options);
    await client.generateSql(QUESTION);
    expect(requests).toMatchObject([
      { url: 'http://host/api/v2/sql', body: '{"q":"有多少客户？","token":"a-long-secret-token"}' },
    ]);
  });

  test.each([
    ['an error event', () => ok(OPENING + dict('SELECT') + failed('错误详情') + END), 'provider', /^错误详情$/],
    ['a missing end', () => ok(BODY.replace(END, '')), 'truncated', /ended before/],
    ['an end with no SQL', () => ok(pipelineOf()), 'provider', /no SQL/],
    ["another node's text alone", () => ok(dict('orders', NODES[0]) + pipelineOf()), 'provider', /no SQL/],
    ['a login page', () => ok('<!doctype html>\n'), 'malformed', /HTML/],
    ['a 500', () => new Response('', { status: 500 }), 'provider', /500/],
    [
      'a 401',
      () => Response.json({ detail: `bad ${QUESTION.token}` }, { status: 401 }),
      'unauthorized',
      /^bad \[redacted]$/,
    ],
    ['a 429 with a long wait', () => busy('3600'), 'rate_limited', /服务器繁忙/],
    ['no connection', () => Promise.reject(new TypeError('refused')), 'network', /refused/],
  ])('%s is a failure, and is not retried', async (_, reply, errorCode, message) => {
    const { client, requests } = clientOf(reply);
    expect(await client.generateSql(QUESTION)).toMatchObject({
      success: false,
      sql: '',
      errorCode,
      error: expect.stringMatching(message),
    });
    expect(requests).toHaveLength(1);
  });

  test('keeps what a failed node had sent', async () => {
    const { nodes } = await clientOf(() => ok(OPENING + dict('SELECT'))).client.generateSql(QUESTION);
    expect(nodes.map(({ status, text }) => [status, text])).toEqual([
      ['complete', ''],
      ['complete', ''],
      ['failed', 'SELECT'],
    ]);
  });

  test('retries a 429 a bounded number of times, and then gives its detail', async () => {
    const recovering = clientOf((count) => (count === 1 ? busy() : ok(BODY)));
    const refusing = clientOf(() => busy(), { maxRetries: 1 });
    const results = await Promise.all([recovering, refusing].map(({ client }) => client.generateSql(QUESTION)));
    expect(results).toMatchObject([{ success: true }, { success: false, error: '服务器繁忙，请稍后再试' }]);
    expect(refusing.requests).toHaveLength(2);
  });

  test('close, a signal and leaving the loop each end the request', async () => {
    for (const how of ['close', 'signal', 'break']) {
      const open = new ReadableStream({ start: (controller) => controller.enqueue(bytesOf(started('a'))) });
      const { client, requests } = clientOf(() => ok(open));
      const [abort, codes] = [new AbortController(), []];
      for await (const { code } of client.generateSqlStream({ ...QUESTION, signal: abort.signal })) {
        codes.push(code);
        if (how === 'break') break;
        if (how === 'close') await client.close();
        else abort.abort();
      }
      expect(codes).toEqual(how === 'break' ? [undefined] : [undefined, 'aborted']);
      expect(requests[0].signal.aborted).toBe(true);
    }
  });
});
