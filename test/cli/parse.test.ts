import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { printable } from '../../src/cli/terminal.ts';
import { AGENT, text } from '../support/agent.ts';
import { CLI, launch, scratchFile, tokenwire, until } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';
import { chat, frame, STOP, says } from '../support/streams.ts';

cleanUpAfterEach();

const BODY = chat({ reasoning: 'hm' }) + says('你好', ' world') + STOP;
const HEAD = 'HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: text/event-stream\r\nnel: {"a":1}\r\n\r\n';
const parse = (input, ...flags) => tokenwire(['parse', ...flags], { input });

test.each([
  ['as it came', BODY],
  ['by curl -i', HEAD + BODY],
  ['by curl -i, with a BOM, CRLF and no blank lines', `\ufeff${(HEAD + BODY).replace(/[\r\n]+/g, '\r\n').trimEnd()}`],
  ['by curl -i, with doubled lines', (HEAD + BODY).replaceAll('\n', '\n\n')],
])('prints the answer of a file saved %s', async (_, capture) => {
  expect(await tokenwire(['parse', scratchFile('capture.sse', capture)])).toEqual({
    code: 0,
    out: '你好 world\n',
    err: '',
  });
});

test('does not take a body that looks like headers for more of them', async () => {
  expect((await parse(`${HEAD}Answer: 42\n`, '--dialect', 'text')).out).toBe('Answer: 42\n');
});

test('prints JSON, events or statistics', async () => {
  const [json, events, stats] = await Promise.all(['--json', '--events', '--stats'].map((flag) => parse(BODY, flag)));
  expect(JSON.parse(json.out)).toMatchObject({
    text: '你好 world',
    reasoning: 'hm',
    dialect: 'openai-chat',
    error: null,
  });
  expect(
    events.out
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).type),
  ).toEqual(['reasoning', 'text', 'text', 'finish']);
  expect(stats.out).toMatch(/^dialect +openai-chat\n.*\nevents +1 reasoning, 2 text, 1 finish\n/);
});

test.each([
  [`${HEAD + says('a')}data: {"choices":\n\n${STOP}`, 'a\n', 'line 9: A payload is not valid JSON (malformed)'],
  [says('a'), 'a\n', 'line 2: The stream ended before its answer did (truncated)'],
  ['HTTP/1.1 401 Unauthorized\n\n{"error":{"message":"bad\\u001b[2Jkey"}}', '', 'bad␛[2Jkey (unauthorized, HTTP 401)'],
  ['', '', 'with no data'],
  [gzipSync(BODY), '', 'gzip'],
  [Buffer.from(`\ufeff${BODY}`, 'utf16le'), '', 'UTF-16'],
  [Buffer.from(says('a', '\xc4\xe3\xba\xc3') + STOP, 'latin1'), 'a\n', 'line 3: The capture is not UTF-8'],
])('exits with 1 and one line that says why: case %#', async (capture, out, why) => {
  const result = await parse(capture);
  expect(result).toEqual({ code: 1, out, err: expect.stringContaining(why) });
  expect(result.err.trimEnd()).not.toContain('\n');
});

test('exits with 2 for a missing file or an unknown dialect', async () => {
  expect(await tokenwire(['parse', 'absent.sse'])).toMatchObject({
    code: 2,
    err: expect.stringContaining('no such file'),
  });
  expect(await parse(BODY, '--dialect', 'x')).toMatchObject({ code: 2, err: expect.stringContaining('openai-chat') });
});

test('reads its input live, and ends with the stream though the pipe stays open', async () => {
  const running = launch(process.execPath, [CLI, 'parse']);
  running.child.stdin.write(says('first'));
  await until(() => running.out === 'first', 'the first piece');
  running.child.stdin.write(STOP);
  expect(await running.exited).toBe(0);
});

test('shows control characters to a terminal as pictures', () => {
  expect(printable('a\x1b]0;b\x07\x9bc\rd\r\n\te')).toBe('a␛]0;b␇\ufffdc␍d\r\n\te');
});

const relayed = (...events) =>
  [...events, { type: 'finish', rawFinishReason: null }].map((event) => frame(event)).join('');

test("prints an agent's steps apart, with its calls", async () => {
  const out = 'Let me look.\nlook({"city":"Oslo"})\nlook({})\n\nIt is cold.\n';
  expect(await parse(relayed(...AGENT))).toEqual({ code: 0, out, err: '' });
});

test('fails if text that it printed was taken back', async () => {
  const replace = { type: 'replace', text: 'new' };
  const [late, early] = await Promise.all([parse(relayed(text('old'), replace)), parse(relayed(replace, text('er')))]);
  expect(late).toEqual({ code: 1, out: 'old\nnew\n', err: expect.stringContaining('took back') });
  expect(early).toEqual({ code: 0, out: 'newer\n', err: '' });
});
