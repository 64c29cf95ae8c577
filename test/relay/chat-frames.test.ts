import { expect, test } from 'vitest';
import { createSseParser, readStream } from '../../src/index.ts';
import { until } from '../support/processes.js';
import {
  callerOf,
  cleanUpAfterEach,
  mockUpstream,
  readUpTo,
  SECRET,
  STALL,
  startRelay,
  tokenFor,
} from '../support/relay.ts';
import { failureOf } from '../support/streams.ts';

cleanUpAfterEach();

const chat = ({ send }, body, headers?) => send('POST', '/chat/stream', body, headers);

async function framesOf(pending) {
  const frames = [];
  createSseParser({ onEvent: ({ type, data }) => frames.push(type === 'message' ? data : type) }).feed(
    await (await pending).text(),
  );
  return frames.map((frame) => frame.replace(/"create_at":\d{13}/, 'NOW'));
}

test('sends frames and the tail, and keeps only the reply in the history', async () => {
  const relay = await startRelay({ script: [{ reasoning: 'hm' }, 'plan\n__REPLY_', 'START__答'] });
  const frames = [
    '{"content":"plan\\n__REPLY_",NOW}',
    '{"content":"START__答",NOW}',
    '[DONE]',
    '{"session_id":"s"}',
    '[END]',
  ];
  expect(await framesOf(chat(relay, { q: '1', session_id: 's', model: 1, user_id: 9 }, { trace_id: 't' }))).toEqual(
    frames,
  );
  await framesOf(chat(relay, { query: '2', sid: 's', model: 0 }));
  expect(relay.mock.requests[0].headers.trace_id).toBe('t');
  expect(relay.mock.requests[1].body.messages.map(({ content }) => content)).toEqual(['1', '答', '2']);
  expect(relay.finished[0].answer.text).toBe('plan\n__REPLY_START__答');
});

test('takes forms, new_session and numbered models', async () => {
  const { url } = await mockUpstream({
    replies: ({ body }) => ({ script: [`${body.model} ${body.messages.at(-1).content}`] }),
  });
  const relay = await startRelay({ url }, { models: { 1: { url, model: '8B' }, 2: { url, model: '32B' } } });
  const ask = (body) => readStream(fetch(`${relay.url}/chat/stream`, { method: 'POST', body })).answer();
  const multipart = new FormData();
  multipart.set('query', '你好');
  expect(await ask(new URLSearchParams({ query: '1% 你好', sid: 's', model: '2' }))).toMatchObject({
    text: '32B 1% 你好',
    sessionId: 's',
  });
  expect((await ask(multipart)).text).toBe('8B 你好');
  expect((await ask(new URLSearchParams({ q: 'q', sid: 's', new_session: 'False' }))).sessionId).toBe('s');
  expect((await ask(JSON.stringify({ q: 'q', session_id: 's', new_session: true }))).sessionId).not.toBe('s');
  for (const [body, message] of [
    ['{"q":""}', 'q is required'],
    ['{"q":"q","model":3}', 'model must be one of: 1, 2'],
  ]) {
    expect(await failureOf(ask(body))).toMatchObject({ status: 400, message: expect.stringContaining(message) });
  }
  expect((await chat(relay, 'q=%C4%E3', { 'content-type': 'application/x-www-form-urlencoded' })).status).toBe(400);
});

test('sends an error event before the tail', async () => {
  const relay = await startRelay({ script: ['a', 'b'], fault: { kind: 'cut', afterEvents: 1 } });
  expect(await framesOf(chat(relay, { q: 'q', sid: 's' }))).toEqual([
    '{"content":"a",NOW}',
    'error',
    '[DONE]',
    '{"session_id":"s"}',
    '[END]',
  ]);
});

test("a run outlasts its client, until the session's next question", async () => {
  const relay = await startRelay({ replies: [{ script: ['a', { waitMs: 100 }, 'b'] }, STALL, {}] });
  for (const seen of ['a', 'two']) {
    const stream = readStream(chat(relay, { q: 'q', sid: 's' }));
    await readUpTo(stream, seen);
    stream.close();
    await until(() => relay.finished[0], 'the first run to finish');
  }
  await framesOf(chat(relay, { q: 'q', sid: 's' }));
  const endings = relay.finished.map(({ status, answer }) => `${status} ${answer.text}`);
  expect(endings.slice(0, 2)).toEqual(['completed ab', 'cancelled one two ']);
});

test('questions that come at once stop each other, and none is refused', async () => {
  const relay = await startRelay(STALL);
  const responses = await Promise.all([1, 2, 3, 4].map(() => chat(relay, { q: 'q', sid: 's' })));
  expect([...responses.map(({ status }) => status), relay.finished.length]).toEqual([200, 200, 200, 200, 3]);
});

test('refuses in its own shape', async () => {
  const { url } = await startRelay(STALL, { jwt: { secret: SECRET }, limits: { maxRuns: 1 } });
  const caller = callerOf(url, await tokenFor('7'));
  expect((await chat(caller, { q: 'q', user_id: 8 })).status).toBe(403);
  expect((await chat(caller, { q: 'q', user_id: 7 })).status).toBe(200);
  const busy = await chat(caller, { q: 'q' });
  expect([busy.status, busy.headers.get('retry-after'), await busy.json()]).toEqual([
    429,
    '1',
    { detail: '服务器繁忙，请稍后再试' },
  ]);
});
