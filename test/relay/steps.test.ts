import { expect, test } from 'vitest';
import { readStream } from '../../src/index.ts';
import { AGENT, AGENT_PARTS, call, data, piece, RESET, result, SOURCE, STEP, text } from '../support/agent.ts';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';
import { ask, readAll, startRuns } from '../support/runs.ts';
import { openSocket } from '../support/socket.ts';
import { collect, failureOf } from '../support/streams.ts';

cleanUpAfterEach();

const FLAT = 'Let me look.\n\nIt is cold.';
const WANTS_TOOLS = { type: 'finish', finishReason: 'tool_calls', rawFinishReason: 'tool_calls', usage: null };
const QUESTION = { role: 'user', content: 'q' };
const called = (id, input = '{}') => ({ id, type: 'function', function: { name: 'look', arguments: input } });

/** A relay whose model emits one script for each run, and then repeats the last. */
async function relayOf(...scripts) {
  const prompts = [];
  const main = async ({ messages }, emit) => {
    for (const event of scripts[prompts.push(messages) - 1] ?? scripts.at(-1)) emit(event);
  };
  const relay = await startRelay({}, { models: { main } });
  const complete = (stream) => relay.send('POST', '/v1/chat/completions', { messages: [QUESTION], stream });
  return { ...relay, prompts, complete };
}

test('a run keeps its parts: live, stored, in history and in the next prompt', async () => {
  const { client, prompts } = await relayOf(AGENT);
  const run = client.ask('q', { sessionId: 's' });
  expect((await collect(run)).slice(1, -1)).toEqual(AGENT);
  expect((await run.answer()).parts).toEqual(AGENT_PARTS);
  expect((await client.run((await run.started).runId)).answer.parts).toEqual(AGENT_PARTS);

  const first = {
    role: 'assistant',
    content: 'Let me look.',
    tool_calls: [called('a', '{"city":"Oslo"}'), called('b')],
  };
  const worked = { role: 'tool', tool_call_id: 'a', content: '{"degrees":3}' };
  const failed = { role: 'tool', tool_call_id: 'b', content: 'no signal' };
  const last = { role: 'assistant', content: 'It is cold.' };
  const { type, ...source } = SOURCE;
  const { messages } = await client.history('s');
  expect(messages).toMatchObject([
    QUESTION,
    first,
    worked,
    { ...failed, is_error: true },
    { ...last, sources: [source], status: 'completed', parts: AGENT_PARTS },
  ]);
  expect(messages[1].status).toBeUndefined();

  await client.ask('q', { sessionId: 's' }).answer();
  expect(JSON.parse(JSON.stringify(prompts[1]))).toEqual([
    QUESTION,
    first,
    worked,
    { ...failed, content: 'Error: no signal' },
    last,
    QUESTION,
  ]);
  expect(prompts[1][4].sources).toEqual([source]);
});

test('a result that came after an approval follows its call in the prompt', async () => {
  const waits = [STEP, call('a'), { type: 'approval', id: 'a', approvalId: 'x' }];
  const { client, prompts } = await relayOf(waits, [result('a', 'sent'), STEP, text('Done.')]);
  for (const input of ['q', 'yes', 'next']) await client.ask(input, { sessionId: 's' }).answer();
  expect(prompts[2].map(({ role, content }) => `${role} ${content}`)).toEqual([
    'user q',
    'assistant ',
    'tool sent',
    'user yes',
    'assistant Done.',
    'user next',
  ]);
});

test("a call does not take the result of a later step's call with the same id", async () => {
  const { client, prompts } = await relayOf([
    STEP,
    text('One.'),
    call('a', '1'),
    STEP,
    call('a', '2'),
    result('a', 'two'),
  ]);
  for (const input of ['q', 'next']) await client.ask(input, { sessionId: 's' }).answer();
  expect(prompts[1].flatMap(({ tool_calls = [] }) => tool_calls)).toEqual([called('a', '2')]);
});

test.each([true, false])(
  'an OpenAI client gets only the calls that are its own to run (stream: %s)',
  async (stream) => {
    const own = [piece('c', 1), call('c'), call('w'), { type: 'approval', id: 'w', approvalId: 'x' }];
    const { complete } = await relayOf(
      [...AGENT, WANTS_TOOLS],
      [...AGENT, ...own, WANTS_TOOLS],
      [call('a'), result('a', 1), text('x')],
    );
    const first = readStream(await complete(stream));
    expect(await first.answer()).toMatchObject({ text: FLAT, toolCalls: [], rawFinishReason: 'stop' });
    expect((await first.answer()).parts).toContainEqual({ ...SOURCE, id: SOURCE.url });
    expect(await readStream(await complete(stream)).answer()).toMatchObject({
      toolCalls: [{ id: 'c', arguments: '{}' }],
      finishReason: 'tool_calls',
    });
    expect(await readStream(await complete(stream)).answer()).toMatchObject({
      text: 'x',
      toolCalls: [],
      finishReason: 'stop',
    });
  },
);

test('a streamed call that then runs on the server ends an OpenAI stream in an error', async () => {
  const { complete } = await relayOf([piece('a', 0), call('a'), result('a', 1), text('x')]);
  expect((await failureOf(readStream(await complete(true)).answer())).message).toMatch(/must emit "step"/);
  expect(await readStream(await complete(false)).answer()).toMatchObject({ text: 'x', toolCalls: [] });
});

test('chat frames and sockets part the steps, from any cursor', async () => {
  const { send, url } = await relayOf(AGENT);
  expect((await readStream(await send('POST', '/chat/stream', { q: 'q' })).answer()).text).toBe(FLAT);
  const socket = await openSocket(url);
  socket.send('all', 'chat', { input: 'q' });
  const { run_id, seq: lastSeq } = await socket.last('all');
  for (let after = 0; after < lastSeq; after++) {
    socket.send(after, 'resume', { run_id, after });
    await socket.last(after);
    const before = socket.of('all').filter(({ seq }) => seq <= after);
    expect(before.map(({ data }) => data.text).join('') + socket.textOf(after)).toBe(FLAT);
  }
});

test('a reset fails a run whose client cannot take output back, unless there is none', async () => {
  const { client } = await relayOf([text('kept'), STEP, RESET, text('wrong'), RESET, text('right')]);
  const run = client.ask('q');
  const error = await failureOf(run.answer());
  expect([error.providerCode, error.partial.text]).toEqual(['retracted', 'keptwrong']);
  expect(await client.run((await run.started).runId)).toMatchObject({ status: 'failed', answer: { text: 'kept' } });
});

const cyclic = {};
cyclic.self = cyclic;

test.each([
  [{ type: 'text-delta', id: '0', delta: 'x' }, 'unknown type "text-delta"'],
  [{ type: 'constructor' }, 'unknown type "constructor"'],
  ['x', 'with no type'],
  [null, 'with no type'],
  [{ type: 'text', text: 1 }, '"text" whose "text" is not a string'],
  [{ ...call('a'), arguments: {} }, '"arguments" is not a string'],
  [{ type: 'tool-result', id: 'a', output: 1 }, '"isError" is not true or false'],
  [{ type: 'error', errorText: 'x' }, '"error" is not a StreamError'],
  [{ type: 'finish', finishReason: 'tool-calls' }, '"finishReason" is not one of'],
  [{ type: 'finish', usage: { inputTokens: '1', outputTokens: 1 } }, '"usage" is not'],
  [data('d', 1n), 'cannot be written as JSON'],
  [data('d', cyclic), 'nests deeper'],
  [result('a', 'x'.repeat(2000)), 'larger than the limit'],
])('bad event %# fails the run', async (event, message) => {
  const { relay, finished } = await startRuns(':memory:', { maxAnswerBytes: 1000 });
  const events = await readAll(relay, await ask(relay, async (_, emit) => emit(event)));
  expect(events.map(({ type }) => type)).toEqual(['start', 'error']);
  expect(events[1].error.message).toContain(message);
  expect(finished[0].status).toBe('failed');
});

test('a value is stored as it was when it was emitted', async () => {
  const { relay, finished } = await startRuns();
  const producer = async (_, emit) => {
    const value = { done: 0 };
    emit(data('d', value));
    value.done++;
  };
  await readAll(relay, await ask(relay, producer));
  expect(finished[0].answer.parts).toEqual([data('d', { done: 0 })]);
});
