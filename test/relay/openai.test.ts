import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readStream } from '../../src/index.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, errorOf, readUpTo, STALL, startRelay } from '../support/relay.ts';
import { SAMPLE_TEXT, SAMPLES } from '../support/samples.ts';
import { chat, DONE, frame, STOP } from '../support/streams.ts';

cleanUpAfterEach();

const messages = [{ role: 'user', content: 'q' }];
const complete = ({ send }, fields = {}) =>
  send('POST', '/v1/chat/completions', { model: 'main', messages, ...fields });
const chunksOf = async (pending) =>
  [...(await (await pending).text()).matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json));

test('passes fields upstream, and a whole completion back with its choices, logprobs and usage', async () => {
  const usage = {
    prompt_tokens: 1,
    completion_tokens: 2,
    total_tokens: 9,
    prompt_tokens_details: { cached_tokens: 1 },
  };
  const call = {
    id: 't',
    type: 'function',
    function: { name: 'f', arguments: '{}' },
    extra_content: { signature: 's' },
  };
  const capture = [
    chat({ content: '<think>', reasoning: 'hm' }, { logprobs: { content: [1] } }),
    chat({ tool_calls: [{ index: 0, ...call }] }, { index: 1, finish_reason: 'tool_calls' }),
    chat({ content: 'b' }, { logprobs: { content: [2] }, finish_reason: 'length' }),
    frame({ choices: [], usage }),
  ];
  const relay = await startRelay({ capture: capture.join('') + DONE });
  const whole = await (await complete(relay, { n: 2, vendor_option: true })).json();
  const message = { role: 'assistant', refusal: null };
  expect(whole).toMatchObject({ object: 'chat.completion', model: 'main', usage });
  expect(whole.choices).toEqual([
    {
      index: 0,
      message: { ...message, content: '<think>b', reasoning_content: 'hm', reasoning: 'hm' },
      logprobs: { content: [1, 2] },
      finish_reason: 'length',
    },
    {
      index: 1,
      message: { ...message, content: null, tool_calls: [call] },
      logprobs: null,
      finish_reason: 'tool_calls',
    },
  ]);
  expect(relay.mock.requests[0].body).toMatchObject({ n: 2, vendor_option: true, stream: true });
  expect(
    (await chunksOf(complete(relay, { stream: true, stream_options: { include_usage: true } }))).at(-1),
  ).toMatchObject({ choices: [], usage });
  const choiceCounts = (await chunksOf(complete(relay, { stream: true }))).map(({ choices }) => choices.length);
  expect(new Set(choiceCounts)).toEqual(new Set([1]));
});

test("sends a call's id and name once, and never arguments that are later replaced", async () => {
  const piece = (args) => chat({ tool_calls: [{ index: 3, id: 't', function: { name: 'f', arguments: args } }] });
  const relay = await startRelay({
    replies: [
      [piece('{"a"'), piece(':1}')],
      [piece('{}'), piece('{"a":1}')],
    ].map((pieces) => ({ capture: pieces.join('') + STOP })),
  });
  for (let reply = 0; reply < 2; reply++) {
    const [head, ...rest] = (await chunksOf(complete(relay, { stream: true }))).flatMap(
      ({ choices }) => choices[0].delta.tool_calls ?? [],
    );
    expect(head).toEqual({ index: 0, id: 't', type: 'function', function: { name: 'f', arguments: '' } });
    expect(rest.map(({ id, function: { name, arguments: args } }) => id ?? name ?? args).join('')).toBe('{"a":1}');
  }
});

test.each([true, false])("keeps an upstream's status and message, a 401 apart (stream: %s)", async (stream) => {
  const body = { error: { message: 'said upstream', code: 'theirs' } };
  const relay = await startRelay({
    replies: [{ status: 400, body }, { status: 429, body, headers: { 'retry-after': '60' } }, { status: 401 }],
  });
  const [refused, busy] = [await complete(relay, { stream }), await complete(relay, { stream })];
  expect([refused.headers.get('x-should-retry'), busy.headers.get('retry-after')]).toEqual(['false', '60']);
  expect([await errorOf(refused), await errorOf(busy)]).toMatchObject(
    [400, 429].map((status) => ({ status, ...body.error })),
  );
  expect((await complete(relay, { stream })).status).toBe(502);
});

test('fails when a further choice does', async () => {
  const relay = await startRelay({ capture: chat({ content: 'b' }, { index: 1, error: { message: 'lost' } }) + STOP });
  expect(await errorOf(complete(relay))).toMatchObject({ status: 502, message: 'lost' });
  expect((await chunksOf(complete(relay, { stream: true }))).at(-1).error.message).toBe('lost');
});

test('gives custom and legacy calls the form that they were asked in', async () => {
  const relay = await startRelay({ script: [{ toolCall: { id: 't', name: 'f', arguments: 'x' } }] });
  const messageOf = async (fields) => (await (await complete(relay, fields)).json()).choices[0].message;
  const custom = await messageOf({ tools: [{ type: 'custom', custom: { name: 'f' } }] });
  expect(custom.tool_calls).toEqual([{ id: 't', type: 'custom', custom: { name: 'f', input: 'x' } }]);
  expect((await messageOf({ functions: [{ name: 'f' }] })).function_call).toEqual({ name: 'f', arguments: 'x' });
});

test("carries Anthropic's signed reasoning to the client and back", async () => {
  const signature = frame({
    type: 'content_block_delta',
    index: 0,
    delta: { type: 'signature_delta', signature: 's' },
  });
  const relay = await startRelay(
    { capture: SAMPLES.anthropic.toSpliced(2, 0, signature).join('') },
    { model: { kind: 'anthropic' } },
  );
  const { message } = (await (await complete(relay)).json()).choices[0];
  await complete(relay, { messages: [...messages, message], thinking: { budget_tokens: 8000 }, logprobs: false });
  const { body } = relay.mock.requests[1];
  expect([body.messages[1].content[0], body.max_tokens, body.logprobs]).toEqual([
    { type: 'thinking', thinking: 'hm', signature: 's' },
    12_096,
    undefined,
  ]);
});

test('lists its models, and refuses an unknown one and a URL from a client', async () => {
  const relay = await startRelay();
  expect((await (await relay.send('GET', '/v1/models')).json()).data).toMatchObject([{ id: 'main', object: 'model' }]);
  expect(await errorOf(complete(relay, { model: 'x' }))).toMatchObject({
    status: 404,
    code: 'model_not_found',
    param: 'model',
  });
  expect(await errorOf(complete(relay, { api_base: 'x' }))).toMatchObject({ status: 400, param: 'api_base' });
});

test('cancels the run when its client leaves, streamed or not', async () => {
  const relay = await startRelay(STALL);
  const stream = readStream(complete(relay, { stream: true }));
  await readUpTo(stream, 'two');
  stream.close();
  const leaving = new AbortController();
  fetch(`${relay.url}/v1/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ messages }),
    signal: leaving.signal,
  }).catch(() => {});
  await until(() => relay.mock.requests[1], 'the second request');
  leaving.abort();
  expect(await Promise.all(relay.mock.requests.map(({ closed }) => closed))).toEqual(['disconnected', 'disconnected']);
});

test("speaks for an Anthropic upstream in OpenAI's words", async () => {
  const relay = await startRelay({ capture: SAMPLES.anthropic.join('') }, { model: { kind: 'anthropic' } });
  const answer = await readStream(complete(relay, { stream: true })).answer();
  expect(answer).toMatchObject({
    text: SAMPLE_TEXT,
    reasoning: 'hm',
    toolCalls: [{ arguments: '{"a":1}' }],
    rawFinishReason: 'tool_calls',
  });
});

const RECORDINGS = new URL('../../../shared/corpus/recordings/openai-chat/', import.meta.url);

test.skipIf(!existsSync(RECORDINGS))(
  'gives the expected answer for every third-party recording',
  { timeout: 60_000 },
  async () => {
    const read = (name) => readFileSync(new URL(name, RECORDINGS));
    const relay = await startRelay({ replies: ({ body }) => ({ capture: read(body.user) }) });
    for (const name of readdirSync(RECORDINGS).filter((file) => file.endsWith('.sse'))) {
      const { error, finishReason, extra, toolCalls, ...expected } = JSON.parse(
        read(name.replace(/sse$/, 'expected.json')),
      );
      const calls = toolCalls.map(({ id, ...call }) => ({ ...call, id: id ?? expect.any(String) }));
      for (const stream of [true, false]) {
        const outcome = await readStream(complete(relay, { stream, user: name }), { thinkTags: false })
          .answer()
          .catch((failure) => failure);
        const answer = {
          ...expected,
          toolCalls: calls,
          refusal: extra?.refusal ?? '',
          rawFinishReason: finishReason ?? expect.any(String),
        };
        expect(outcome, name).toMatchObject(error ? { message: error } : answer);
      }
    }
  },
);
