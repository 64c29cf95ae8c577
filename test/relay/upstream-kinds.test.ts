import { request } from 'node:http';
import { brotliCompressSync, createGzip, gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { later } from '../support/processes.js';
import {
  callerOf,
  cleanUpAfterEach,
  listen,
  mockUpstream,
  readUpTo,
  SECRET,
  startRelay,
  tokenFor,
} from '../support/relay.ts';
import { SAMPLE_TEXT, SAMPLES } from '../support/samples.ts';
import { failureOf, frame, STOP, says } from '../support/streams.ts';

cleanUpAfterEach();

const base64 = (text) => frame(Buffer.from(text).toString('base64'));

test.each([
  ['content', false, frame({ content: '<think>', create_at: 1 }) + frame({ status: 1 }) + frame({ content: '汉\n' })],
  ['content', true, base64('{"content":"<think>汉\\n"}')],
  ['text', false, '<think>汉\n'],
  ['text', true, base64('<think>汉\n')],
])('a %s upstream (base64: %s) is told the user, and finishes by closing', async (kind, isBase64, capture) => {
  const { url, mock } = await startRelay(
    { capture, splitBytes: 1 },
    { model: { kind, base64: isBase64 }, jwt: { secret: SECRET } },
  );
  const { client } = callerOf(url, await tokenFor('7', { exp: 4e9, name: '分析师' }));
  expect((await client.ask('q').answer()).text).toBe('<think>汉\n');
  const body = { messages: [{ role: 'user', content: 'q' }], user_id: '7', user_name: '分析师' };
  expect([mock.requests[0].path, mock.requests[0].body]).toEqual(['/v1', body]);
});

test.each(['content', 'text'])('a reset of a %s upstream is still a failure', async (kind) => {
  const { client } = await startRelay(
    { capture: frame({ content: 'a' }), fault: { kind: 'reset', afterEvents: 1 } },
    { model: { kind } },
  );
  expect((await failureOf(client.ask('q').answer())).code).toBe('truncated');
});

test('an anthropic upstream is asked in its own form', async () => {
  const model = { kind: 'anthropic', apiKey: 'k', model: 'claude' };
  const { client, mock } = await startRelay({ capture: SAMPLES.anthropic.join(''), apiKey: 'k' }, { model });
  const call = (id) => ({ id, type: 'function', function: { name: 'f', arguments: '{"a":1}' } });
  const messages = [
    { role: 'system', content: 'Be brief' },
    { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }] },
    { role: 'assistant', content: '', tool_calls: [call('a'), call('b')] },
    ...['a', 'b'].map((id) => ({ role: 'tool', tool_call_id: id, content: id })),
  ];
  const params = {
    stop: 'x',
    seed: 1,
    temperature: 0,
    tools: [{ type: 'function', function: { name: 'f' } }],
    tool_choice: 'required',
  };
  expect((await client.ask(messages, { params }).answer()).text).toBe(SAMPLE_TEXT);
  expect(mock.requests[0]).toMatchObject({ path: '/v1/messages', headers: { 'anthropic-version': '2023-06-01' } });
  expect(mock.requests[0].body).toEqual({
    model: 'claude',
    stream: true,
    system: 'Be brief',
    max_tokens: 32_000,
    temperature: 0,
    stop_sequences: ['x'],
    tools: [{ name: 'f', input_schema: { type: 'object' } }],
    tool_choice: { type: 'any' },
    messages: [
      { role: 'user', content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }] },
      { role: 'assistant', content: ['a', 'b'].map((id) => ({ type: 'tool_use', id, name: 'f', input: { a: 1 } })) },
      {
        role: 'user',
        content: ['a', 'b'].map((id) => ({
          type: 'tool_result',
          tool_use_id: id,
          content: [{ type: 'text', text: id }],
        })),
      },
    ],
  });
});

test('an upstream that cannot stream is asked for a whole answer', async () => {
  const { client, mock } = await startRelay({ script: 'all at once' }, { model: { stream: false } });
  expect((await client.ask('q').answer()).text).toBe('all at once');
  expect(mock.requests[0].body).toEqual({ model: 'main', stream: false, messages: [{ role: 'user', content: 'q' }] });
});

test('reads compressed answers and errors, and knows a cut one', async () => {
  const body = says('汉').repeat(30_000) + STOP;
  const gzip = { capture: gzipSync(body), headers: { 'content-encoding': 'GZIP' } };
  const replies = [
    gzip,
    { capture: brotliCompressSync(says('汉') + STOP), headers: { 'content-encoding': 'br' } },
    { ...gzip, status: 400, capture: gzipSync('{"error":"no"}') },
    ...['cut', 'reset'].map((kind) => ({ ...gzip, fault: { kind, afterBytes: 500 } })),
  ];
  const { client } = await startRelay({ replies });
  expect([(await client.ask('q').answer()).text.length, (await client.ask('q').answer()).text]).toEqual([30_000, '汉']);
  expect((await failureOf(client.ask('q').answer())).message).toBe('no');
  for (const _ of ['cut', 'reset']) {
    expect(await failureOf(client.ask('q').answer())).toMatchObject({
      code: 'truncated',
      partial: { text: expect.stringContaining('汉') },
    });
  }
});

test('passes on a gzip stream as it is flushed', async () => {
  const url = await listen((_, response) => {
    const gzip = createGzip();
    gzip.pipe(response.writeHead(200, { 'content-encoding': 'gzip' }));
    gzip.write(says('first'), () => gzip.flush());
  });
  const run = (await startRelay({ url })).client.ask('q');
  await readUpTo(run, 'first');
  expect((await run.stop()).answer.text).toBe('first');
});

test('goes through HTTP_PROXY, but never to a loopback upstream', async () => {
  const [proxied, direct] = [await mockUpstream({ script: 'proxied' }), await mockUpstream({ script: 'direct' })];
  const seen = [];
  const proxy = await listen((incoming, response) => {
    seen.push(incoming.url);
    incoming.pipe(request(proxied.url, { method: 'POST' }, (reply) => reply.pipe(response)));
  });
  vi.stubEnv('http_proxy', proxy).stubEnv('no_proxy', '');
  later(() => vi.unstubAllEnvs());
  const models = { proxied: { url: 'http://model.invalid/v1' }, direct: { url: direct.url } };
  const { client } = await startRelay(direct, { models });
  for (const model of ['proxied', 'direct']) expect((await client.ask('q', { model }).answer()).text).toBe(model);
  expect(seen).toEqual(['http://model.invalid/v1/chat/completions']);
});

test('an anthropic upstream gets only what its API accepts', async () => {
  const { send, mock } = await startRelay({ capture: SAMPLES.anthropic.join('') }, { model: { kind: 'anthropic' } });
  const tool = (name) => ({ type: 'function', function: { name, parameters: {}, strict: true } });
  const cached = { type: 'text', text: 'Long', cache_control: { type: 'ephemeral' } };
  await send('POST', '/v1/chat/completions', {
    messages: [
      { role: 'system', content: [cached] },
      {
        role: 'user',
        content: [
          { type: 'text', text: ' ' },
          { type: 'file', file: { file_data: 'data:text/csv;base64,5rGJ' } },
        ],
      },
      {
        role: 'assistant',
        reasoning_details: [{ signature: 's' }],
        tool_calls: [{ id: 'functions.f:0', function: { name: 'f' } }],
      },
      { role: 'tool', tool_call_id: 'functions.f:0', content: '' },
    ],
    tools: [tool('f'), tool('g')],
    tool_choice: { type: 'allowed_tools', allowed_tools: { mode: 'required', tools: [tool('f')] } },
    reasoning_effort: 'low',
    thinking: { type: 'adaptive' },
    response_format: { type: 'json_schema', json_schema: { name: 'n', schema: { type: 'object' } } },
  });
  expect(mock.requests[0].body).toEqual({
    model: 'main',
    stream: true,
    system: [cached],
    max_tokens: 32_000,
    thinking: { type: 'adaptive' },
    output_config: { effort: 'low', format: { type: 'json_schema', schema: { type: 'object' } } },
    tools: [{ name: 'f', strict: true, input_schema: { type: 'object' } }],
    tool_choice: { type: 'any' },
    messages: [
      { role: 'user', content: [{ type: 'document', source: { type: 'text', media_type: 'text/plain', data: '汉' } }] },
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: '', signature: 's' },
          { type: 'tool_use', id: 'functions_f_0', name: 'f', input: {} },
        ],
      },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'functions_f_0', content: [] }] },
    ],
  });
});

async function anthropicBodyFor(fields) {
  const { send, mock } = await startRelay({ capture: SAMPLES.anthropic.join('') }, { model: { kind: 'anthropic' } });
  await send('POST', '/v1/chat/completions', { messages: [{ role: 'user', content: 'q' }], ...fields });
  const { model, stream, messages, ...rest } = mock.requests[0].body;
  return fields.messages ? messages : rest;
}

test.each([
  [{ response_format: { type: 'json_object' }, safety_identifier: 's', prompt_cache_key: 'k', n: 1, tools: [] }, {}],
  [{ logit_bias: {}, logprobs: true, verbosity: 'low', metadata: { app: 'a' }, service_tier: 'flex' }, {}],
  [
    { temperature: 1.5, service_tier: 'default' },
    { temperature: 1, service_tier: 'standard_only' },
  ],
  [{ reasoning_effort: 'none' }, { thinking: { type: 'disabled' } }],
  [{ reasoning: { effort: 'minimal' } }, { output_config: { effort: 'low' } }],
  [{ thinking: { budget_tokens: 40_000 } }, { thinking: { budget_tokens: 40_000 }, max_tokens: 44_096 }],
  [
    { n: 2, max_completion_tokens: 9 },
    { n: 2, max_tokens: 9 },
  ],
])('an anthropic upstream gets %j as %j', async (fields, sent) => {
  expect(await anthropicBodyFor(fields)).toEqual({ max_tokens: 32_000, ...sent });
});

test('an anthropic upstream gets no white space at the end of a prefill', async () => {
  const messages = ['user', 'assistant', 'user', 'assistant'].map((role) => ({ role, content: 'a \n' }));
  const sent = await anthropicBodyFor({ messages });
  expect(sent.map(({ content }) => content[0].text)).toEqual(['a \n', 'a \n', 'a \n', 'a']);
});

test('an openai-responses upstream is asked in its own form', async () => {
  const capture = SAMPLES['openai-responses'].join('');
  const { client, mock } = await startRelay({ capture }, { model: { kind: 'openai-responses' } });
  const messages = [
    { role: 'system', content: 'Be brief' },
    {
      role: 'user',
      content: [
        { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } },
        { type: 'file', file: { file_data: 'data:text/csv;base64,5rGJ' } },
        { type: 'file', file: { filename: 'a.pdf', file_data: 'data:application/pdf;base64,AAAA' } },
      ],
    },
    { role: 'assistant', content: 'Looking', tool_calls: [{ id: 'a', function: { name: 'f', arguments: '{}' } }] },
    { role: 'tool', tool_call_id: 'a', content: '7' },
  ];
  const tool = { type: 'function', function: { name: 'f' } };
  const response_format = { type: 'json_schema', json_schema: { name: 'n', schema: {} } };
  const params = { tools: [tool], tool_choice: tool, response_format, max_tokens: 9, reasoning_effort: 'low', seed: 1 };
  expect((await client.ask(messages, { params }).answer()).text).toBe(SAMPLE_TEXT);
  expect(mock.requests[0].path).toBe('/v1/responses');
  expect(mock.requests[0].body).toEqual({
    model: 'main',
    stream: true,
    store: false,
    include: ['reasoning.encrypted_content'],
    max_output_tokens: 9,
    reasoning: { effort: 'low' },
    text: { format: { type: 'json_schema', name: 'n', schema: {} } },
    tools: [{ type: 'function', name: 'f', strict: false, parameters: { type: 'object', properties: {} } }],
    tool_choice: { type: 'function', name: 'f' },
    input: [
      { type: 'message', role: 'system', content: 'Be brief' },
      {
        type: 'message',
        role: 'user',
        content: [
          { type: 'input_image', image_url: 'data:image/png;base64,AAAA', detail: 'auto' },
          { type: 'input_text', text: '汉' },
          { type: 'input_file', filename: 'a.pdf', file_data: 'data:application/pdf;base64,AAAA' },
        ],
      },
      { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Looking' }] },
      { type: 'function_call', call_id: 'a', name: 'f', arguments: '{}' },
      { type: 'function_call_output', call_id: 'a', output: '7' },
    ],
  });
});

test("a model can have a dialect of the user's own", async () => {
  const dialect = { name: 'ours', endsAt: 'close', read: ({ said }, out) => out.text(said) };
  const { client } = await startRelay({ capture: frame({ said: 'a' }) + frame({ said: 'b' }) }, { model: { dialect } });
  expect((await client.ask('q').answer()).text).toBe('ab');
});

test('a cumulative upstream gives each piece once', async () => {
  const { client } = await startRelay({ capture: says('a', 'ab', 'abc') + STOP }, { model: { cumulative: true } });
  expect((await client.ask('q').answer()).text).toBe('abc');
});

test('text that an upstream takes back is not stored as the answer', async () => {
  const events = [
    { event: 'message', answer: 'rude' },
    { event: 'message_replace', answer: 'kind' },
    { event: 'message_end' },
  ];
  const capture = events.map((event) => frame(event)).join('');
  const { client } = await startRelay({ capture }, { model: { dialect: 'dify' } });
  const run = client.ask('q');
  expect((await run.answer()).text).toBe('kind');
  expect((await client.run((await run.started).runId)).answer.text).toBe('kind');
});
