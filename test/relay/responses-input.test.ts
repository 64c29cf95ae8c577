import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { historyOf } from '../../src/doors/responses/context.ts';
import { scratchFolder, until } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, errorOf, mockUpstream, SECRET, STALL, times, tokenFor } from '../support/relay.ts';
import { outputText, responsesOf, startProducing, startResponses, WEATHER } from '../support/responses.ts';
import { chat, DONE } from '../support/streams.ts';

cleanUpAfterEach();

const ECHO = { replies: ({ body }) => ({ script: [`re:${body.messages.at(-1).content}`] }) };
const contentsOf = (messages) => messages.map(({ content }) => content);
const reference = ({ id }) => ({ type: 'item_reference', id });

async function startOnDisk(mockOptions, options = {}) {
  const folder = scratchFolder();
  const relay = await startResponses(mockOptions, { ...options, store: join(folder, 'store.db') });
  const holds = (text) => readdirSync(folder).some((name) => readFileSync(join(folder, name)).includes(text));
  return { ...relay, holds };
}

test('gives the model every kind of item and setting as Chat Completions spells it', async () => {
  const relay = await startResponses({}, { model: { allowParams: ['user'] } });
  const schema = { type: 'object' };
  const image = { type: 'input_image', image_url: 'https://example.com/a.png', detail: 'low' };
  const file = { file_data: 'data:application/pdf;base64,AA==', filename: 'a.pdf' };
  const grammar = { syntax: 'regex', definition: 'a+' };
  await relay.create({
    instructions: 'Be brief',
    input: [
      { role: 'developer', content: 'Rules' },
      { role: 'user', content: [{ type: 'input_text', text: 'See' }, image, { type: 'input_file', ...file }] },
      { type: 'reasoning', summary: [{ type: 'summary_text', text: 'hm' }] },
      { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Wait', annotations: [] }] },
      { type: 'function_call', call_id: 'a', name: 'weather', arguments: '{}' },
      { type: 'custom_tool_call', call_id: 'b', name: 'shell', input: 'ls' },
      { type: 'function_call_output', call_id: 'a', output: 'sunny' },
      { type: 'custom_tool_call_output', call_id: 'b', output: [{ type: 'input_text', text: 'none' }] },
    ],
    tools: [
      { ...WEATHER, strict: true, description: null },
      { type: 'custom', name: 'shell', format: { type: 'grammar', ...grammar } },
    ],
    tool_choice: { type: 'function', name: 'weather' },
    text: { format: { type: 'json_schema', name: 'r', schema, strict: true }, verbosity: 'low' },
    reasoning: { effort: 'low', summary: 'auto' },
    ...{ max_output_tokens: 9, temperature: 0, top_k: 3, user: 'u', prompt_cache_key: 'k', include: [] },
  });
  const { messages, model, stream, stream_options, ...params } = relay.mock.requests[0].body;
  expect(params).toEqual({
    ...{ max_tokens: 9, temperature: 0, top_k: 3, user: 'u', reasoning_effort: 'low', verbosity: 'low' },
    response_format: { type: 'json_schema', json_schema: { name: 'r', schema, strict: true } },
    tools: [
      { type: 'function', function: { name: 'weather', parameters: schema, strict: true } },
      { type: 'custom', custom: { name: 'shell', format: { type: 'grammar', grammar } } },
    ],
    tool_choice: { type: 'function', function: { name: 'weather' } },
  });
  const parts = [
    { type: 'text', text: 'See' },
    { type: 'image_url', image_url: { url: image.image_url, detail: 'low' } },
    { type: 'file', file },
  ];
  const tool_calls = [
    { id: 'a', type: 'function', function: { name: 'weather', arguments: '{}' } },
    { id: 'b', type: 'custom', custom: { name: 'shell', input: 'ls' } },
  ];
  expect(messages).toEqual([
    { role: 'system', content: 'Be brief' },
    { role: 'developer', content: 'Rules' },
    { role: 'user', content: parts },
    { role: 'assistant', content: 'Wait', reasoning_content: 'hm', tool_calls },
    { role: 'tool', tool_call_id: 'a', content: 'sunny' },
    { role: 'tool', tool_call_id: 'b', content: 'none' },
  ]);
});

test('refuses by name what it cannot honour', async () => {
  const relay = await startResponses();
  const asking = (part) => ({ input: [{ role: 'user', content: [part] }] });
  const unknown = reference({ id: `msg_${'0'.repeat(24)}_0` });
  for (const [body, param, words] of [
    [{ tools: [{ type: 'web_search' }] }, 'tools.0.type', 'hosts no tools'],
    [{ tools: [{ ...WEATHER, defer_loading: true }] }, 'tools.0.defer_loading', 'tool search'],
    [{ tool_choice: { type: 'file_search' } }, 'tool_choice.type', 'function'],
    [{ conversation: 'conv_1' }, 'conversation', 'previous_response_id'],
    [{ prompt: { id: 'p' } }, 'prompt', 'instructions'],
    [{ include: ['message.output_text.logprobs'] }, 'include.0', 'logprobs'],
    [{ n: 2 }, 'n', 'must be 1'],
    [{ api_base: 'x' }, 'api_base', 'not a known field'],
    [{ background: true, store: false }, 'background', 'store: false'],
    [{ input: [] }, 'input', 'required'],
    [{ input: 1 }, 'input', 'list'],
    [{ input: [{ type: 'computer_call' }] }, 'input.0.type', 'function_call'],
    [asking({ type: 'input_image', file_id: 'f' }), 'input.0.content.0.file_id', 'stores no files'],
    [{ input: [unknown] }, 'input.0.id', 'no item'],
    [{ input: [unknown, unknown] }, 'input', 'twice'],
    [{ previous_response_id: 'resp_\0' }, 'previous_response_id', 'no stored response'],
    [{ metadata: { a: 1 } }, 'metadata', 'strings'],
    [{ instructions: 'a'.repeat(2 ** 20) }, 'instructions', 'limit'],
    [{ model: 'other' }, 'model', 'main'],
  ]) {
    expect(await errorOf(relay.post(body))).toMatchObject({ param, message: expect.stringContaining(words) });
  }
  expect(relay.mock.requests).toEqual([]);
});

test('follows a chain that branches, without its instructions, and stores each input once', async () => {
  const relay = await startResponses(ECHO);
  const root = await relay.create({ input: 'a', instructions: 'old' });
  const left = await relay.create({ input: 'b', previous_response_id: root.id });
  const right = await relay.create({ input: 'c', previous_response_id: root.id });
  await relay.create({ input: 'd', previous_response_id: left.id, instructions: 'new' });
  expect(contentsOf(relay.lastPrompt())).toEqual(['new', 'a', 're:a', 'b', 're:b', 'd']);
  const last = await relay.post({ input: 'e', previous_response_id: right.id });
  expect(contentsOf(relay.lastPrompt())).toEqual(['a', 're:a', 'c', 're:c', 'e']);
  const session = await (await relay.send('GET', `/v1/sessions/${last.headers.get('x-session-id')}`)).json();
  expect(contentsOf(session.messages)).toEqual(['e', 're:e']);
});

test("obeys beforeRun and the model's policy along a chain", async () => {
  const mock = await mockUpstream(ECHO);
  const capped = { url: mock.url, model: 'small', policy: { system: 'Fixed', maxTokens: 5 } };
  const relay = await startResponses(mock, {
    models: { main: { url: mock.url }, capped },
    beforeRun: () => ({ model: 'capped' }),
  });
  const { id } = await relay.create({ input: 'a' });
  await relay.create({ input: 'b', previous_response_id: id, instructions: 'Mine', max_output_tokens: 99 });
  expect(mock.requests[1].body).toMatchObject({ model: 'small', max_tokens: 5 });
  expect(contentsOf(relay.lastPrompt())).toEqual(['Fixed', 'a', 're:a', 'b']);
});

test('shortens a chain only with truncation: auto', async () => {
  const tooLong = { status: 400, body: { error: { message: 'maximum context length exceeded' } } };
  const relay = await startResponses({
    replies: (request) => (request.body.messages.length > 3 ? tooLong : ECHO.replies(request)),
  });
  const root = await relay.create({ input: 'a' });
  const { id } = await relay.create({ input: 'b', previous_response_id: root.id });
  const ask = (truncation) => relay.post({ input: 'c', previous_response_id: id, truncation });
  expect([(await ask('disabled')).status, (await ask('auto')).status]).toEqual([400, 200]);

  await relay.remove(root.id);
  expect(await errorOf(ask())).toMatchObject({ code: 'previous_response_not_found' });
  await ask('auto');
  expect(contentsOf(relay.lastPrompt())).toEqual(['b', 're:b', 'c']);
});

test('refuses a chain or references past the limit of size', async () => {
  const relay = await startProducing(() => [{ type: 'text', text: 'a' }]);
  const responses = [];
  for (const input of times(3, () => 'a'.repeat(11.2e6)))
    responses.push(await relay.create({ input, previous_response_id: responses.at(-1)?.id }));
  for (const body of [
    { previous_response_id: responses[2].id },
    { input: responses.map(({ output }) => reference(output[0])) },
  ])
    expect((await errorOf(relay.post(body))).message).toContain('33554432 characters');
}, 30_000);

test('reads no more than 1,000 responses of a chain', async () => {
  // Each is the parent of itself, which saves making a thousand.
  const id = `resp_${'0'.repeat(24)}`;
  const run = { status: 'completed', input: [{ role: 'user', content: 'q' }] };
  const stored = {
    size: 0,
    load: async () => ({ run, description: { previous_response_id: id } }),
    render: async () => ({ output: { items: [] } }),
  };
  await expect(historyOf(id, [], false, stored)).rejects.toThrow('limit of 1000 responses');
  expect(await historyOf(id, [], true, stored)).toHaveLength(1000);
});

test('refuses to continue a response in progress', async () => {
  const relay = await startResponses(STALL);
  const { id } = await relay.create({ background: true });
  expect((await errorOf(relay.post({ previous_response_id: id }))).message).toContain('in progress');
});

test('retrieves, continues and refers to a response after its log has expired', async () => {
  const relay = await startResponses(ECHO, { limits: { logRetentionMs: 100 } });
  const { response } = (await relay.stream({ input: 'a', background: true })).at(-1);
  await until(async () => (await relay.get(response.id, '?stream=true')).status === 410, 'the expiry');
  expect(await relay.retrieve(response.id)).toEqual(response);
  await relay.create({
    previous_response_id: response.id,
    input: [{ role: 'user', content: 'b' }, { id: response.output[0].id }, { role: 'user', content: 'c' }],
  });
  expect(contentsOf(relay.lastPrompt())).toEqual(['a', 're:a', 'b', 're:a', 'c']);
});

test('gives a model its signatures back, by chain, by reference and from a client that stores nothing', async () => {
  const call = {
    id: 't',
    type: 'function',
    function: { name: 'weather', arguments: '{}' },
    extra_content: { key: 's' },
  };
  const reasoning_details = [{ type: 'reasoning.encrypted', data: 'sealed' }];
  const capture =
    chat({ reasoning: 'hm', reasoning_details }) +
    chat({ tool_calls: [{ index: 0, ...call }] }, { finish_reason: 'tool_calls' }) +
    DONE;
  const relay = await startResponses({ capture });
  const { id, output } = await relay.create({ tools: [WEATHER] });
  const [question, answer] = [
    { role: 'user', content: 'q' },
    { type: 'function_call_output', call_id: 't', output: 'sunny' },
  ];
  for (const body of [
    { previous_response_id: id, input: [answer] },
    { input: [question, ...output.map(reference), answer] },
    { input: [question, ...output, answer], store: false },
  ]) {
    await relay.create({ ...body, tools: [WEATHER] });
    expect(relay.lastPrompt()[1]).toMatchObject({ reasoning_content: 'hm', reasoning_details, tool_calls: [call] });
  }
});

test("treats another user's response, and another door's run, as absent", async () => {
  const relay = await startResponses(ECHO, { jwt: { secret: SECRET } });
  const callers = [callerOf(relay.url, await tokenFor('owner')), callerOf(relay.url, await tokenFor('other'))];
  const [owner, other] = callers.map(responsesOf);
  const { response } = (await owner.stream({ background: true })).at(-1);
  const run = await callers[1].post({ input: 'q' });
  await run.text();
  for (const runId of [response.id.slice('resp_'.length), run.headers.get('x-run-id')]) {
    const id = `resp_${runId}`;
    const attempts = [
      ...[other.get(id), other.get(id, '?stream=true'), other.cancel(id), other.remove(id)],
      other.post({ input: [reference({ id: `msg_${runId}_0` })] }),
      other.post({ previous_response_id: id }),
    ];
    expect((await Promise.all(attempts)).map(({ status }) => status)).toEqual([404, 404, 404, 404, 404, 400]);
  }
  expect(await owner.retrieve(response.id)).toEqual(response);
});

test('keeps no prompt with store: false', async () => {
  const relay = await startOnDisk({ script: ['REPLY'] });
  const response = await relay.create({ input: 'PRIVATE', instructions: 'PRIVATE', store: false });
  expect([outputText(response), relay.holds('REPLY'), relay.holds('PRIVATE')]).toEqual(['REPLY', true, false]);
  expect((await relay.get(response.id)).status).toBe(404);
});

test('deletes a response, running or continued, and leaves none of its text', async () => {
  const relay = await startOnDisk({ replies: [{ script: ['PRIVATE reply'] }, { script: ['b'] }, STALL] });
  const { id } = await relay.create({ input: 'PRIVATE input', instructions: 'PRIVATE rules' });
  const next = await relay.create({ previous_response_id: id });
  const [{ response: running }] = await relay.stream({ input: 'PRIVATE too', background: true }, 6);
  expect(relay.holds('PRIVATE')).toBe(true);
  for (const gone of [id, running.id]) {
    expect(await (await relay.remove(gone)).json()).toEqual({ id: gone, object: 'response', deleted: true });
    expect((await relay.get(gone)).status).toBe(404);
  }
  expect([relay.holds('PRIVATE'), await relay.retrieve(next.id)]).toEqual([false, next]);
});
