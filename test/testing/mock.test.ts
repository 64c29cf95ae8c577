import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { fetchStream } from '../../src/index.ts';
import { startMock } from '../../src/testing/index.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, mockUpstream } from '../support/relay.ts';
import { SAMPLES } from '../support/samples.ts';
import { failureOf } from '../support/streams.ts';

cleanUpAfterEach();

const answerOf = ({ url }, options = {}) => fetchStream(url, { body: {}, ...options }).answer();

async function chunksOf({ url }) {
  const [response] = await once(request(url).end(), 'response');
  const chunks = [];
  await once(
    response.on('data', (chunk) => chunks.push(chunk)),
    'end',
  );
  return chunks;
}

test('plays a script, streamed or whole', async () => {
  const toolCall = { id: 't', name: 'f', arguments: '{}' };
  const mock = await mockUpstream({ script: [{ reasoning: 'hm' }, 'a', { waitMs: 1 }, { text: 'b' }, { toolCall }] });
  const streamed = await answerOf(mock);
  expect(streamed).toMatchObject({ reasoning: 'hm', text: 'ab', toolCalls: [toolCall], finishReason: 'tool_calls' });
  expect(await answerOf(mock, { body: { stream: false } })).toEqual(streamed);
  expect((await answerOf(await mockUpstream({ script: ' 你好, two  words\n' }))).text).toBe(' 你好, two  words\n');
});

test('replays a capture byte for byte, an event a write or split where it is told', async () => {
  const capture = SAMPLES.anthropic.join('');
  expect((await chunksOf(await mockUpstream({ capture }))).map(String)).toEqual(SAMPLES.anthropic);
  const bytes = await chunksOf(await mockUpstream({ capture, splitBytes: 1 }));
  expect([bytes.length, Buffer.concat(bytes).toString()]).toEqual([Buffer.byteLength(capture), capture]);
  expect((await chunksOf(await mockUpstream({ capture: 'abcdef', splitBytes: [4, 1] }))).map(String)).toEqual([
    'a',
    'bcd',
    'ef',
  ]);
});

test('keeps its pace', async () => {
  const mock = await mockUpstream({ script: ['a', 'b'], intervalMs: 60_000 });
  expect((await failureOf(answerOf(mock, { idleTimeoutMs: 300 }))).partial.text).toBe('a');
});

test.each([
  [
    { fault: { kind: 'cut', afterBytes: 30 } },
    { code: 'truncated', message: 'The stream ended in the middle of an event' },
  ],
  [
    { fault: { kind: 'reset', afterEvents: 1 } },
    { code: 'truncated', partial: { text: 'a' }, cause: expect.anything() },
  ],
  [{ fault: { kind: 'reset' } }, { code: 'network' }],
  [{ fault: { kind: 'stall', afterEvents: 2 } }, { code: 'timeout', partial: { text: 'ab' } }],
  [{ fault: { kind: 'error', afterEvents: 1, message: 'boom', code: 'E' } }, { message: 'boom', providerCode: 'E' }],
  [
    { status: 429, headers: { 'retry-after': '3' } },
    { code: 'rate_limited', retryAfterMs: 3000 },
  ],
  [{ apiKey: 'k' }, { code: 'unauthorized' }],
])('goes wrong with %j', async (options, error) => {
  const mock = await mockUpstream({ script: ['a', 'b'], ...options });
  expect(await failureOf(answerOf(mock, { idleTimeoutMs: 300 }))).toMatchObject(error);
});

test.each([
  { say: 'b' },
  null,
  { text: 1 },
  { reasoning: null },
  { waitMs: '5' },
  { waitMs: -1 },
  { toolCall: null },
  { toolCall: { name: 'f', arguments: {} } },
])('refuses a script with the step %j', async (step) => {
  await expect(startMock({ script: ['a', step] })).rejects.toThrow('Step 2');
});

test('sees a client leave a loop early', async () => {
  const mock = await mockUpstream({ fault: { kind: 'stall', afterEvents: 1 } });
  for await (const _ of fetchStream(mock.url)) break;
  expect(await mock.requests[0].closed).toBe('disconnected');
});

test('counts the events that it has sent', async () => {
  const mock = await mockUpstream({ script: ['a', 'b', 'c'], fault: { kind: 'cut', afterEvents: 2 } });
  const { partial } = await failureOf(answerOf(mock));
  expect([partial.text, mock.requests[0].sentEvents]).toEqual(['ab', 2]);
});

test('1,000 real streams on one signal leave no socket open', async () => {
  const mock = await mockUpstream({ fault: { kind: 'stall', afterEvents: 1 } });
  const controller = new AbortController();
  const failures = Array.from({ length: 1000 }, () => failureOf(answerOf(mock, { signal: controller.signal })));
  await until(() => mock.requests.length === 1000, 'all requests');
  controller.abort();
  expect(new Set((await Promise.all(failures)).map(({ code }) => code))).toEqual(new Set(['aborted']));
  expect(new Set(await Promise.all(mock.requests.map(({ closed }) => closed)))).toEqual(new Set(['disconnected']));
});
