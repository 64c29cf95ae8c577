import { expect, test } from 'vitest';
import { ResponseStream } from '../../src/doors/responses/renderer.ts';
import { StreamError } from '../../src/index.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, errorOf, readEvents, STALL, times } from '../support/relay.ts';
import { outputText, startProducing, startResponses, WEATHER } from '../support/responses.ts';
import { chat, DONE, frame, seededRandom, typed } from '../support/streams.ts';

cleanUpAfterEach();

const text = (text) => ({ type: 'text', text });
const call = (id, name, args = '{"a":1}') => ({ type: 'tool-call', id, name, arguments: args });
const piece = (index, id, name, args) => ({ type: 'tool-delta', index, id, name, arguments: args });
const result = (id, output, isError = false) => ({ type: 'tool-result', id, output, isError });
const finish = (finishReason) => ({
  type: 'finish',
  finishReason,
  rawFinishReason: null,
  usage: null,
  sessionId: null,
});
const namesOf = (events) => events.map(({ type }) => type.replace('response.', ''));

test('streams reasoning, text and a call as numbered events, and stores the same response', async () => {
  const toolCall = { id: 't1', name: 'weather', arguments: '{"city":"北京"}' };
  const relay = await startResponses({ script: [{ reasoning: 'hm' }, 'Look', 'ing', { toolCall }] });
  const events = await relay.stream({ tools: [WEATHER], metadata: { a: 'b' } });
  expect(namesOf(events).join(' ')).toBe(
    `created in_progress output_item.added reasoning_summary_part.added reasoning_summary_text.delta
    reasoning_summary_text.done reasoning_summary_part.done output_item.done output_item.added content_part.added
    output_text.delta output_text.delta output_item.added function_call_arguments.delta output_text.done
    content_part.done output_item.done function_call_arguments.done output_item.done completed`.replace(/\s+/g, ' '),
  );
  expect(events.map((event) => event.sequence_number)).toEqual(times(20, (index) => index));
  const { response } = events.at(-1);
  expect(response).toMatchObject({
    status: 'completed',
    metadata: { a: 'b' },
    output: [
      { type: 'reasoning', summary: [{ text: 'hm' }] },
      { type: 'message', content: [{ text: 'Looking' }] },
      { type: 'function_call', call_id: 't1', name: 'weather', arguments: toolCall.arguments, status: 'completed' },
    ],
  });
  expect(await relay.retrieve(response.id)).toEqual(response);
});

/** Steps of text, reasoning, sources, and calls for either side. */
function randomAnswer(seed) {
  const random = seededRandom(seed);
  let count = 0;
  const calling = (name) => {
    const [index, id] = [count, `c${count++}`];
    const pieces = random(2) ? [piece(index, id, name, '{"a"'), piece(index, id, name, ':1}')] : [];
    return [...pieces, call(id, name), ...(name === 'search' ? [result(id, { id }, random(3) === 0)] : [])];
  };
  const kinds = [
    () => [text(`词${random(9)}\n`)],
    () => [text('b')],
    () => [{ type: 'reasoning', text: 'hm' }],
    () => [{ type: 'refusal', text: 'no' }],
    () => [{ type: 'source', id: 's', url: `https://example.com/${random(9)}` }],
    () => [{ type: 'data', name: 'd', value: 1 }],
    () => [{ type: 'step' }],
    ...['weather', 'search', 'undeclared'].map((name) => () => calling(name)),
  ];
  const endings = [
    finish('stop'),
    finish('length'),
    { type: 'error', error: new StreamError({ code: 'network', message: 'x' }) },
  ];
  return [...times(random(12), () => kinds[random(kinds.length)]()).flat(), endings[random(3)]];
}

test('gives any answer the same events live and from every cursor, and the same response whole', async () => {
  const relay = await startProducing(([{ content }]) => randomAnswer(Number(content) * 7919));
  for (let seed = 1; seed <= 40; seed++) {
    const events = await relay.stream({ input: String(seed), background: true, tools: [WEATHER] });
    const { response } = events.at(-1);
    expect(await relay.retrieve(response.id), `seed ${seed}`).toEqual(response);
    const cursors = seed <= 3 ? [...events.keys()] : [seed % events.length];
    for (const after of cursors) expect(await relay.resume(response.id, after)).toEqual(events.slice(after + 1));
  }
});

test('shows a tool that ran on the server with its last result, and never as a call to run', async () => {
  const relay = await startProducing(() => [
    ...[piece(0, 'a', 'search', '{"a":1}'), call('a', 'search'), result('a', 'soon'), result('a', { hits: 1 })],
    ...[call('b', 'search'), result('b', 'broke', true), { type: 'source', id: 's', url: 'https://example.com/' }],
    ...[{ type: 'step' }, text('Found'), { type: 'source', id: 'd', filename: 'a.pdf' }, text(' it')],
  ]);
  const events = await relay.stream({ tools: [WEATHER] });
  expect(JSON.stringify(events)).not.toContain('function_call');
  const { id, output } = events.at(-1).response;
  const annotations = [
    { type: 'url_citation', url: 'https://example.com/' },
    { type: 'file_citation', filename: 'a.pdf' },
  ];
  expect(output).toMatchObject([
    { type: 'mcp_call', name: 'search', output: '{"hits":1}', status: 'completed' },
    { type: 'mcp_call', error: 'broke' },
    { content: [{ text: 'Found it', annotations }] },
  ]);
  await relay.create({ previous_response_id: id });
  expect(relay.prompts[1].map(({ role, content }) => `${role} ${content}`)).toEqual([
    ...['user q', 'assistant ', 'tool {"hits":1}', 'tool broke', 'assistant Found it', 'user q'],
  ]);
});

test.each([
  ['text', [text('WRONG'), { type: 'replace', text: 'right' }]],
  ['call', [call('a', 'weather'), result('a', 1), text('right')]],
])('fails a stream whose %s is taken back, and gives only the new answer whole', async (_, answer) => {
  const relay = await startProducing(() => answer);
  const events = await relay.stream({ tools: [WEATHER] });
  expect(namesOf(events)).not.toContain('output_item.done');
  const { response } = events.at(-1);
  expect(response).toMatchObject({ status: 'failed', error: { code: 'retracted' }, output: [] });
  await until(() => relay.finished.length === 1, 'the ending');
  for (const whole of [await relay.retrieve(response.id), await relay.create({ tools: [WEATHER] })]) {
    expect([whole.status, outputText(whole)]).toEqual(['completed', 'right']);
    expect(JSON.stringify(whole.output)).not.toContain('function_call');
  }
});

test('shows none of the text of a step that was reset', async () => {
  const relay = await startProducing(() => [text('WRONG'), { type: 'reset', reason: 'retry' }, text('right')]);
  const { response } = (await relay.stream({ background: true })).at(-1);
  expect(response).toMatchObject({ status: 'failed', error: { code: 'retracted' }, output: [] });
  expect(await relay.retrieve(response.id)).toEqual(response);
});

test('ends a stream that the relay can no longer read with an error, whose number skips no event', async () => {
  const renderer = new ResponseStream('run', { background: true, previous_response_id: null, tools: [] });
  const frames =
    renderer.render({ runId: 'run', firstSeq: 1, events: [JSON.stringify(text('a'))] }) +
    renderer.cutOff(new StreamError({ code: 'truncated', message: 'It goes on elsewhere' }));
  expect((await readEvents(new Response(frames))).slice(-2)).toMatchObject([
    { type: 'response.output_text.delta', sequence_number: 4 },
    { type: 'error', sequence_number: 4, error: { code: 'truncated' } },
  ]);
});

test.each([
  ['max_output_tokens', [text('a'), finish('length')]],
  ['content_filter', [finish('content_filter')]],
  ['unfinished_call', [piece(0, 'a', 'weather', '{"a"')]],
  ['approval_required', [call('a', 'pay'), { type: 'approval', id: 'a', approvalId: 'p' }]],
])('is incomplete for the reason %s, with no completed item', async (reason, answer) => {
  const relay = await startProducing(() => answer);
  const last = (await relay.stream({ tools: [WEATHER] })).at(-1);
  expect(last.type).toBe('response.incomplete');
  for (const response of [last.response, await relay.create({ tools: [WEATHER] })]) {
    expect(response).toMatchObject({ status: 'incomplete', incomplete_details: { reason } });
    expect(response.output.map(({ status }) => status)).not.toContain('completed');
  }
});

test('fails a cut answer, and releases none of its calls', async () => {
  const script = ['half', { toolCall: { name: 'weather', arguments: '{"a":1}' } }, 'lost'];
  const relay = await startResponses({ script, fault: { kind: 'cut', afterEvents: 2 } });
  const events = await relay.stream({ tools: [WEATHER] });
  expect(namesOf(events).slice(-3)).toEqual(['function_call_arguments.delta', 'error', 'failed']);
  const { response } = events.at(-1);
  expect(response).toMatchObject({ status: 'failed', output: [{ status: 'incomplete' }, { status: 'incomplete' }] });
  expect(await relay.retrieve(response.id)).toEqual(response);
  const whole = await relay.post();
  expect([whole.status, whole.headers.get('x-should-retry')]).toEqual([502, 'false']);
});

test('continues a failed response with its text, and without its calls', async () => {
  const error = new StreamError({ code: 'network', message: 'x' });
  const relay = await startProducing(() => [text('half'), call('a', 'weather'), { type: 'error', error }]);
  const { response } = (await relay.stream({ tools: [WEATHER] })).at(-1);
  await relay.post({ previous_response_id: response.id });
  expect(relay.prompts[1][1]).toEqual({ role: 'assistant', content: 'half' });
});

test("keeps the status of an upstream's refusal, except in the background", async () => {
  const relay = await startResponses({ status: 400, body: { error: { message: 'no' } } });
  for (const stream of [true, false])
    expect(await errorOf(relay.post({ stream }))).toMatchObject({ status: 400, message: 'no' });
  expect(namesOf(await relay.stream({ background: true }))).toEqual(['created', 'in_progress', 'error', 'failed']);
});

test('cancels a response when its client leaves, unless it is in the background', async () => {
  const relay = await startResponses(STALL);
  const [{ response: behind }] = await relay.stream({ background: true }, 6);
  const [{ response: ahead }] = await relay.stream({}, 6);
  await until(async () => (await relay.retrieve(ahead.id)).status === 'cancelled', 'the cancellation');
  const running = await relay.retrieve(behind.id);
  expect([running.status, outputText(running)]).toEqual(['in_progress', 'one two ']);

  const rest = relay.resume(behind.id, 5);
  const cancelled = await (await relay.cancel(behind.id)).json();
  expect(cancelled.status).toBe('cancelled');
  expect(await rest).toMatchObject([{ type: 'error' }, { type: 'response.failed', response: cancelled }]);
  expect(await Promise.all(relay.mock.requests.map(({ closed }) => closed))).toEqual(['disconnected', 'disconnected']);
});

test('refuses to resume past the end, or a response that is not in the background', async () => {
  const relay = await startResponses({ script: 'a' });
  const { id } = await relay.create({ background: true });
  expect((await relay.resume(id, 99)).at(-1)).toMatchObject({ type: 'error', error: { param: 'starting_after' } });
  expect((await errorOf(relay.get(id, '?stream=true&starting_after=x'))).param).toBe('starting_after');
  expect((await errorOf(relay.get((await relay.create()).id, '?stream=true'))).param).toBe('stream');
});

test('answers a repeated request with the first response', async () => {
  const relay = await startResponses();
  const headers = { 'idempotency-key': 'k' };
  const first = await relay.create({ background: true }, headers);
  expect(first).toMatchObject({ status: 'in_progress', output: [] });
  const { response } = (await relay.resume(first.id, 0)).at(-1);
  expect(await relay.create({ background: true }, headers)).toEqual(response);
  expect(relay.mock.requests).toHaveLength(1);
});

test("reports usage with its details, and counts Anthropic's cache as input", async () => {
  const usage = {
    prompt_tokens: 10,
    completion_tokens: 5,
    prompt_tokens_details: { cached_tokens: 4 },
    completion_tokens_details: { reasoning_tokens: 3 },
  };
  const cached = { input_tokens: 1, cache_read_input_tokens: 4, cache_creation_input_tokens: 5 };
  const anthropic = [
    { type: 'message_start', message: { usage: cached } },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 5 } },
    { type: 'message_stop' },
  ];
  const relay = await startResponses({
    replies: [
      { capture: chat({ content: 'a' }, { finish_reason: 'stop' }) + frame({ choices: [], usage }) + DONE },
      { capture: anthropic.map(typed).join('') },
    ],
  });
  for (const [cache_write_tokens, reasoning_tokens] of [
    [0, 3],
    [5, 0],
  ]) {
    const response = await relay.create();
    expect(response.usage).toEqual({
      input_tokens: 10,
      input_tokens_details: { cached_tokens: 4, cache_write_tokens },
      output_tokens: 5,
      output_tokens_details: { reasoning_tokens },
      total_tokens: 15,
    });
    expect(await relay.retrieve(response.id)).toEqual(response);
  }
});
