import { expect, test } from 'vitest';
import { Thoughts } from '../../src/providers/thoughts.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';
import { chat, failureOf, STOP, typed } from '../support/streams.ts';

cleanUpAfterEach();

const RESULT = { role: 'tool', tool_call_id: 'c1', content: '42' };
const BLOCKS = [
  { type: 'thinking', thinking: 'first half', signature: 'S1' },
  { type: 'redacted_thinking', data: 'R' },
  { type: 'thinking', thinking: '', signature: 'S2' },
  { type: 'tool_use', id: 'c1', name: 'f', input: {} },
];
const start = (content_block) => typed({ type: 'content_block_start', index: 0, content_block });
const delta = (delta) => typed({ type: 'content_block_delta', index: 0, delta });
const ANTHROPIC = [
  typed({
    type: 'message_start',
    message: { usage: { input_tokens: 3, cache_read_input_tokens: 90, cache_creation_input_tokens: 7 } },
  }),
  ...['first', ' half'].map((thinking) => delta({ type: 'thinking_delta', thinking })),
  delta({ type: 'signature_delta', signature: 'S1' }),
  start(BLOCKS[1]),
  delta({ type: 'signature_delta', signature: 'S2' }),
  start(BLOCKS[3]),
  typed({ type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 5 } }),
  typed({ type: 'message_stop' }),
].join('');
const CALL = {
  id: 'c1',
  type: 'function',
  function: { name: 'f', arguments: '{}' },
  extra_content: { google: { thought_signature: 'G' } },
};
const CHAT = chat({ reasoning_content: 'why' }) + chat({ tool_calls: [{ index: 0, ...CALL }] }) + STOP;

const ROUND_TRIPS = {
  async 'a session'({ client }) {
    for (const input of ['q', [RESULT]]) await client.ask(input, { sessionId: 's' }).answer();
  },
  async useChat({ send }, text) {
    const question = { id: 'u', role: 'user', parts: [{ type: 'text', text: 'q' }] };
    const tool = { type: 'tool-f', toolCallId: 'c1', state: 'output-available', input: {}, output: '42' };
    const reply = { id: 'a', role: 'assistant', parts: [{ type: 'reasoning', text }, tool] };
    for (const messages of [[question], [question, reply]])
      await (await send('POST', '/api/chat', { id: 's', messages })).text();
  },
  async 'the OpenAI door'({ send }) {
    const complete = async (messages) => (await send('POST', '/v1/chat/completions', { messages })).json();
    const question = { role: 'user', content: 'q' };
    await complete([question, (await complete([question])).choices[0].message, RESULT]);
  },
};

test.each(Object.keys(ROUND_TRIPS))("through %s, a tool's result goes back with the signed reasoning", async (door) => {
  const anthropic = await startRelay({ capture: ANTHROPIC }, { model: { kind: 'anthropic' } });
  await ROUND_TRIPS[door](anthropic, 'first half');
  expect(anthropic.mock.requests[1].body.messages[1].content).toEqual(BLOCKS);
  const other = await startRelay({ capture: CHAT });
  await ROUND_TRIPS[door](other, 'why');
  expect(other.mock.requests[1].body.messages[1]).toMatchObject({ reasoning_content: 'why', tool_calls: [CALL] });
});

test('an upstream that refuses the reasoning is asked without it, and one that demands it keeps its own complaint', async () => {
  const refuse = (error) => ({ status: 400, body: { error } });
  const refusing = await startRelay({ capture: CHAT, replies: [{}, refuse('reasoning_content is unsupported'), {}] });
  await ROUND_TRIPS['a session'](refusing);
  expect(refusing.mock.requests.map(({ body }) => body.messages[1]?.reasoning_content)).toEqual([
    undefined,
    'why',
    undefined,
  ]);
  const demanding = await startRelay({
    capture: CHAT,
    replies: [{}, refuse('Too long'), refuse('reasoning_content is missing')],
  });
  expect((await failureOf(ROUND_TRIPS['a session'](demanding))).message).toBe('Too long');
});

test("the OpenAI door counts Anthropic's cached input", async () => {
  const { send } = await startRelay({ capture: ANTHROPIC }, { model: { kind: 'anthropic' } });
  const { usage } = await (
    await send('POST', '/v1/chat/completions', { messages: [{ role: 'user', content: 'q' }] })
  ).json();
  expect(usage).toMatchObject({
    prompt_tokens: 100,
    completion_tokens: 5,
    total_tokens: 105,
    prompt_tokens_details: { cached_tokens: 90 },
  });
});

test('a result that is sent again still goes with the signature, also of a call that had no id', async () => {
  const capture = chat({ tool_calls: [{ index: 0, ...CALL, id: undefined }] }) + STOP;
  const { client, mock } = await startRelay({ capture, replies: [{}, { status: 404 }, {}] });
  const [{ id }] = (await client.ask('q', { sessionId: 's' }).answer()).toolCalls;
  const sendResult = () => client.ask([{ ...RESULT, tool_call_id: id }], { sessionId: 's' }).answer();
  await failureOf(sendResult());
  await sendResult();
  expect(mock.requests[2].body.messages).toMatchObject([{}, { tool_calls: [{ ...CALL, id }] }, { role: 'tool' }]);
});

test('a tool loop that was stopped stays in the prompt', async () => {
  const { client, mock } = await startRelay({ capture: CHAT, replies: [{}, { fault: { kind: 'stall' } }, {}] });
  await client.ask('q', { sessionId: 's' }).answer();
  const stalled = client.ask([RESULT], { sessionId: 's' });
  await until(() => mock.requests[1], 'the upstream');
  await stalled.stop();
  await client.ask('go on', { sessionId: 's' }).answer();
  expect(mock.requests[2].body.messages.map(({ content }) => content)).toEqual(['q', '', '42', 'go on']);
});

test('an exchange that the model refuses as too long is left out of the next try', async () => {
  const replies = [{ script: 'long '.repeat(50) }, { status: 400 }, {}];
  const { client, mock } = await startRelay({ replies }, { limits: { maxHistoryChars: 100 } });
  for (const question of ['first', 'second', 'third'])
    await client
      .ask(question, { sessionId: 's' })
      .answer()
      .catch(() => {});
  expect(mock.requests.map(({ body }) => body.messages.length)).toEqual([1, 3, 1]);
});

test("a session gives a Responses model its encrypted reasoning back with a tool's result", async () => {
  const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'E' };
  const call = { type: 'function_call', call_id: 'c1', name: 'f', arguments: '{}' };
  const capture = typed({ type: 'response.completed', response: { status: 'completed', output: [reasoning, call] } });
  const relay = await startRelay({ capture }, { model: { kind: 'openai-responses' } });
  await ROUND_TRIPS['a session'](relay);
  expect(relay.mock.requests[1].body.input.slice(1, 3)).toEqual([reasoning, call]);
});

test('each of the calls that share an id goes back with its own signature', async () => {
  const signed = (thought_signature) => ({ google: { thought_signature } });
  const replies = ['A', 'B'].map((signature) => ({
    capture: chat({ tool_calls: [{ index: 0, ...CALL, extra_content: signed(signature) }] }) + STOP,
  }));
  const { client, mock } = await startRelay({ replies });
  for (const input of ['q', [RESULT], [RESULT]]) await client.ask(input, { sessionId: 's' }).answer();
  expect(mock.requests[2].body.messages.flatMap(({ tool_calls = [] }) => tool_calls)).toMatchObject([
    { id: 'c1', extra_content: signed('A') },
    { id: 'c2', extra_content: signed('B') },
  ]);
});

test('once a model has reasoned about a call, every one of its messages goes back with reasoning', async () => {
  const replies = [{ script: 'Hi' }, { capture: CHAT }, { script: [{ reasoning: 'so' }, 'It is 42'] }];
  const { client, mock } = await startRelay({ replies });
  for (const input of ['Hi', 'q', [RESULT], 'next']) await client.ask(input, { sessionId: 's' }).answer();
  const replied = mock.requests[3].body.messages.filter(({ role }) => role === 'assistant');
  expect(replied.map(({ reasoning_content }) => reasoning_content)).toEqual([' ', 'why', 'so']);
});

test.each([
  ['whole', ['first half'], [BLOCKS[0]]],
  [
    'in pieces',
    ['first', ' half'],
    [
      { type: 'thinking', thinking: 'first' },
      { ...BLOCKS[0], thinking: '' },
    ],
  ],
])("LiteLLM's thinking blocks are gathered %s", (_, pieces, value) => {
  const thoughts = new Thoughts();
  for (const text of pieces) thoughts.add({ type: 'reasoning', text });
  thoughts.add({ type: 'extra', name: 'thinking_blocks', value: [...value, BLOCKS[1]] });
  expect(thoughts.blocks).toEqual(BLOCKS.slice(0, 2));
});
