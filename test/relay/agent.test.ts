import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test, vi } from 'vitest';
import { createSseParser } from '../../src/index.ts';
import { fromUIMessageStream } from '../../src/server/index.ts';
import { scratchFolder, until } from '../support/processes.js';
import { cleanUpAfterEach, startRelay, times } from '../support/relay.ts';

cleanUpAfterEach();

const question = (id, text = id) => ({ id, role: 'user', parts: [{ type: 'text', text }] });
const say = (text, id = '0') => [
  { type: 'text-start', id },
  { type: 'text-delta', id, delta: text },
  { type: 'text-end', id },
];
const callOf = (toolCallId, input = {}) => ({ type: 'tool-input-available', toolCallId, toolName: 'f', input });
const outputOf = (toolCallId, output) => ({ type: 'tool-output-available', toolCallId, output });
const STEP = { type: 'start-step' };
const ASKS = [STEP, callOf('c', { sum: 1 }), { type: 'tool-approval-request', toolCallId: 'c', approvalId: 'a' }];

async function chunksIn(pending) {
  const chunks = [];
  const parser = createSseParser({ onEvent: ({ data }) => data !== '[DONE]' && chunks.push(JSON.parse(data)) });
  parser.feed(await (await pending).text());
  return chunks;
}

/** A relay whose model sends the chunks that `script` gives for each run. `inputs` has what it was asked. */
async function startAgent(script, options = {}) {
  const inputs = [];
  const agent = fromUIMessageStream(async function* (input) {
    yield* script(inputs.push(input) - 1, input);
  });
  const relay = await startRelay({}, { models: { agent }, ...options });
  const post = (body, headers?) => relay.send('POST', '/api/chat', { id: 'chat', ...body }, headers);
  const history = async (query = '') => (await (await relay.send('GET', `/api/chat/chat${query}`)).json()).messages;
  return { ...relay, inputs, post, history, chat: (body) => chunksIn(post(body)) };
}

const decide = (message, approved, change = {}) => ({
  ...message,
  parts: message.parts.map((part) =>
    part.approval
      ? { ...part, state: 'approval-responded', approval: { ...part.approval, approved }, ...change }
      : part,
  ),
});

describe("an agent's chunks", () => {
  const CHUNKS = [
    { type: 'start', messageId: 'm', messageMetadata: { usage: { inputTokens: 3, outputTokens: 4 } } },
    STEP,
    ...say('Looking'),
    callOf('c', { city: '北京' }),
    outputOf('c', { degrees: 3 }),
    { type: 'data-status', data: 'passing', transient: true },
    STEP,
    { type: 'source-url', sourceId: 's', url: 'https://example.com/' },
    { type: 'data-chart', id: 'd', data: [1] },
    { type: 'a-kind-from-the-future', value: 1 },
    ...say('Cold'),
    { type: 'finish', finishReason: 'length' },
  ];

  test('reach useChat as they were', async () => {
    const { chat } = await startAgent(() => CHUNKS);
    expect(await chat({ message: question('q') })).toEqual(CHUNKS);
  });

  test('are parts for other doors, whose next question has the results as UI messages', async () => {
    const { client, inputs } = await startAgent(() => CHUNKS);
    const answer = await client.ask('q', { sessionId: 'chat' }).answer();
    expect(answer).toMatchObject({ finishReason: 'length', usage: { inputTokens: 3, outputTokens: 4 } });
    expect(answer.parts).toEqual([
      { type: 'step' },
      { type: 'text', text: 'Looking' },
      { type: 'tool-call', id: 'c', name: 'f', arguments: '{"city":"北京"}' },
      { type: 'tool-result', id: 'c', output: { degrees: 3 }, isError: false },
      { type: 'step' },
      { type: 'source', id: 's', url: 'https://example.com/' },
      { type: 'data', name: 'chart', id: 'd', value: [1] },
      { type: 'text', text: 'Cold' },
    ]);
    await client.ask('next', { sessionId: 'chat' }).answer();
    expect(inputs[1].uiMessages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
    expect(inputs[1].uiMessages[1].parts).toContainEqual({
      type: 'tool-f',
      toolCallId: 'c',
      state: 'output-available',
      input: { city: '北京' },
      output: { degrees: 3 },
    });
  });

  test('give their message one id, though a part comes before the start', async () => {
    const data = { type: 'data-a', data: 1 };
    const { chat, inputs } = await startAgent(() => [data, { type: 'start', messageId: 'late' }]);
    const chunks = await chat({ message: question('q') });
    expect(chunks).toEqual([{ type: 'start', messageId: inputs[0].runId }, data, { type: 'start' }]);
  });

  test.each([
    [[{ type: 'text-delta', id: '0', text: 'from result.stream' }], 'a text-delta chunk with no delta'],
    [['text'], 'not a UI message chunk'],
    [[{ type: 'data-a', data: JSON.parse('['.repeat(300) + ']'.repeat(300)) }], 'nests deeper than 256'],
    [[{ type: 'error', errorText: 'No luck' }, ...say('never')], 'No luck'],
  ])('fail the run with the cause (%#)', async (chunks, cause) => {
    const { chat, finished } = await startAgent(() => chunks);
    expect((await chat({ message: question('q') })).at(-1).errorText).toContain(cause);
    expect((await until(() => finished[0], 'the ending')).status).toBe('failed');
  });

  test('are no longer read after a Stop, and stay in history', async () => {
    const cancel = vi.fn();
    const start = (controller) =>
      void say('half')
        .slice(0, 2)
        .map((chunk) => controller.enqueue(chunk));
    const agent = fromUIMessageStream(() => new ReadableStream({ start, cancel }));
    const { post, send, history } = await startAgent(null, { models: { agent } });
    const response = await post({ message: question('q') });
    await send('POST', '/api/chat/chat/stop');
    expect((await chunksIn(response)).at(-1)).toEqual({ type: 'abort' });
    expect(cancel).toHaveBeenCalledOnce();
    expect((await history())[1].parts).toEqual([{ type: 'text', text: 'half', state: 'streaming' }]);
  });

  test('can take a step back for useChat, and fail the run for a client that cannot', async () => {
    const { chat, history, client, finished } = await startAgent(() => [
      STEP,
      ...say('wrong'),
      { type: 'reset-step' },
      ...say('right'),
    ]);
    await chat({ message: question('q') });
    expect((await history())[1].parts.map(({ text }) => text)).toEqual([undefined, 'right']);
    expect((await until(() => finished[0], 'the ending')).answer.text).toBe('right');
    await expect(client.ask('q').answer()).rejects.toMatchObject({ providerCode: 'retracted' });
  });
});

describe('history', () => {
  test("is empty for a new chat, and has the client's messages whole", async () => {
    const { chat, history } = await startAgent(() => say('a'));
    expect(await history()).toEqual([]);
    const parts = [
      { type: 'file', mediaType: 'image/png', url: 'https://example.com/a.png', filename: 'a.png' },
      { type: 'text', text: 'one' },
      { type: 'data-place', data: { x: 1 } },
      { type: 'text', text: '😀' },
      { type: 'file', mediaType: 'text/plain', url: 'data:text/plain;base64,YQ==' },
    ];
    const message = { id: 'mine', role: 'user', metadata: { at: 1 }, parts };
    await chat({ message });
    expect((await history())[0]).toEqual(message);
  });

  test.each(['useChat', 'another door'])('has a turn once after regenerating one that came by %s', async (door) => {
    const { chat, history, client } = await startAgent((run) => say(`answer ${run}`));
    if (door === 'useChat') await chat({ message: question('q') });
    else await client.ask('q', { sessionId: 'chat' }).answer();
    for (const _ of [1, 2]) await chat({ messages: (await history()).slice(0, 1), trigger: 'regenerate-message' });
    expect((await history()).map(({ parts }) => parts[0].text)).toEqual(['q', 'answer 2']);
  });

  test("has a plain producer's steps, results, sources and files", async () => {
    const events = [
      { type: 'step' },
      { type: 'tool-call', id: 'c', name: 'f', arguments: '{}' },
      { type: 'tool-result', id: 'c', output: 'broken', isError: true },
      { type: 'step' },
      { type: 'text', text: 'See' },
      { type: 'source', id: 's', url: 'https://example.com/', title: 'T' },
      { type: 'source', id: 'd', filename: 'a.pdf', mediaType: 'application/pdf' },
      { type: 'file', mediaType: 'image/png', url: 'data:,' },
    ];
    const { chat, history } = await startAgent(null, { models: { m: async (_, emit) => events.forEach(emit) } });
    const types = (await chat({ message: question('q') })).map(({ type }) => type).join(' ');
    expect(types).toBe(
      'start start-step tool-input-available tool-output-error finish-step start-step text-start text-delta text-end source-url source-document file finish-step finish',
    );
    expect((await history())[1].parts).toEqual([
      { type: 'step-start' },
      { type: 'tool-f', toolCallId: 'c', state: 'output-error', input: {}, errorText: 'broken' },
      { type: 'step-start' },
      { type: 'text', text: 'See', state: 'done' },
      { type: 'source-url', sourceId: 's', url: 'https://example.com/', title: 'T' },
      { type: 'source-document', sourceId: 'd', mediaType: 'application/pdf', title: 'a.pdf', filename: 'a.pdf' },
      { type: 'file', mediaType: 'image/png', url: 'data:,' },
    ]);
  });

  test('is the prompt, unchanged, of a client that sends only its last message', async () => {
    const signed = [
      { type: 'reasoning-start', id: 'r', providerMetadata: { p: { signature: 's' } } },
      { type: 'reasoning-end', id: 'r' },
    ];
    const { chat, history, inputs } = await startAgent(() => [...signed, callOf('c'), outputOf('c', 1), ...say('a')]);
    for (const id of ['one', 'two', 'three']) await chat({ message: question(id) });
    expect(inputs[2].uiMessages).toEqual((await history()).slice(0, -1));
  });

  test('comes in pages once it is large', async () => {
    const { chat, send } = await startAgent(() => say('x'.repeat(5 * 2 ** 20)));
    for (const id of ['one', 'two', 'three']) await chat({ message: question(id) });
    const page = async (query) => (await send('GET', `/api/chat/chat${query}`)).json();
    const newest = await page('');
    const oldest = await page(`?cursor=${newest.next_cursor}`);
    const askedIn = ({ messages }) => messages.filter(({ role }) => role === 'user').map(({ id }) => id);
    expect([askedIn(oldest), askedIn(newest), oldest.next_cursor]).toEqual([['one'], ['two', 'three'], null]);
  });

  test('has what an agent had sent when its relay died', async () => {
    const store = `${scratchFolder()}/store.db`;
    const chunks = [{ type: 'start', messageId: 'm' }, { type: 'custom', kind: 'a.b' }, ...say('half')];
    const agent = fromUIMessageStream(
      () => new ReadableStream({ start: (stream) => void chunks.map((chunk) => stream.enqueue(chunk)) }),
    );
    const { post } = await startAgent(null, { store, models: { agent } });
    const reader = (await post({ message: question('q') })).body.pipeThrough(new TextDecoderStream()).getReader();
    for (let seen = ''; !seen.includes('text-end'); ) seen += (await reader.read()).value;
    // The copy is the store as a crash at this moment would leave it, once the lease has lapsed.
    const copy = `${scratchFolder()}/copy.db`;
    {
      using live = new DatabaseSync(store, { timeout: 5000 });
      live.prepare('vacuum into ?').run(copy);
      using crashed = new DatabaseSync(copy);
      crashed.exec('update tw_instances set lease_until = 0');
    }
    const { history } = await startAgent(null, { store: copy, limits: { leaseMs: 500 } });
    expect(await until(async () => (await history())[1], 'the run to be closed')).toEqual({
      id: 'm',
      role: 'assistant',
      parts: [chunks[1], { type: 'text', text: 'half', state: 'done' }],
    });
  });

  test('stores each step of a continued message once', async () => {
    const store = `${scratchFolder()}/store.db`;
    const { chat, history, relay } = await startAgent((run) => [STEP, callOf(`c${run}`)], { store });
    await chat({ message: question('q') });
    for (const _ of times(5, Number)) {
      const message = (await history())[1];
      Object.assign(message.parts.at(-1), { state: 'output-available', output: 'x'.repeat(10_000) });
      await chat({ message });
    }
    expect((await history())[1].parts.filter(({ output }) => output?.length === 10_000)).toHaveLength(5);
    await relay.close();
    using db = new DatabaseSync(store);
    const stored = JSON.stringify(
      ['tw_runs', 'tw_segments', 'tw_journal'].map((table) => db.prepare(`select * from ${table}`).all()),
    );
    expect(stored.match(/x{10000}/g)).toHaveLength(5);
  });
});

describe("an agent's uiMessages", () => {
  const system = (text) => ({ id: 'system', role: 'system', parts: [{ type: 'text', text }] });
  const textsOf = (messages) =>
    messages.map(({ role, parts }) => `${role}: ${parts.map(({ text }) => text ?? '').join('')}`);
  const redact = ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll('secret', '***')) });

  test("are the client's own list, also where a message has no text", async () => {
    const { chat, inputs } = await startAgent(() => []);
    const drawn = { id: 'a', role: 'assistant', parts: [{ type: 'file', mediaType: 'image/png', url: 'data:,' }] };
    const messages = [
      system('Be brief'),
      question('one', 'again'),
      drawn,
      { ...question('two', 'again'), metadata: 1 },
    ];
    await chat({ messages });
    expect(inputs[0].uiMessages).toEqual(messages);
  });

  test.each(['messages', 'message'])('have only the fixed system prompt, with %s', async (field) => {
    const { chat, inputs, history } = await startAgent(() => say('a'), { beforeRun: () => ({ system: 'Ours' }) });
    for (const message of [system('Theirs'), question('q')])
      await chat(field === 'message' ? { message } : { messages: [system('Theirs'), message] });
    expect(textsOf(inputs[1].uiMessages.filter(({ role }) => role === 'system'))).toEqual(['system: Ours']);
    expect(JSON.stringify(await history())).not.toMatch(/Ours|Theirs/);
  });

  test.each(['messages', 'message'])('and history are as beforeRun left them, with %s', async (field) => {
    const { chat, inputs, history } = await startAgent(() => say('a'), { beforeRun: redact });
    const steering = { type: 'steering-message', id: 's', parts: [{ type: 'text', text: 'secret' }] };
    const earlier = [question('one', 'secret'), { id: 'a', role: 'assistant', parts: [steering] }];
    const message = question('two', 'my secret');
    await chat(field === 'message' ? { message } : { messages: [...earlier, message] });
    expect(JSON.stringify(inputs[0].uiMessages)).not.toContain('secret');
    expect(textsOf(inputs[0].uiMessages).at(-1)).toBe('user: my ***');
    expect((await history())[0]).toEqual(question('two', 'my ***'));
  });
});

describe('an approval', () => {
  const script = (run) => (run === 0 ? ASKS : [outputOf('c', 'paid'), STEP, ...say('Done')]);
  async function waiting(options?) {
    const relay = await startAgent(script, options);
    await relay.chat({ message: question('q') });
    return { ...relay, asked: (await relay.history())[1] };
  }

  test.each(['messages', 'message'])('outlives its relay, and is decided by %s', async (field) => {
    const store = `${scratchFolder()}/store.db`;
    const { relay, asked } = await waiting({ store });
    await relay.close();
    const { chat, history, inputs } = await startAgent(() => script(1), { store });
    expect((await history())[1]).toEqual(asked);
    const decided = decide(asked, true);
    await chat({ [field]: field === 'message' ? decided : [question('q'), decided] });
    expect(inputs[0].uiMessages).toStrictEqual([question('q'), decided]);
    expect((await history())[1].parts[1]).toMatchObject({ output: 'paid', approval: { id: 'a', approved: true } });
    await chat({ message: question('next') });
    expect(inputs[1].messages).toContainEqual({ role: 'tool', tool_call_id: 'c', content: 'paid' });
  });

  test('runs the stored call, whatever the client made of it', async () => {
    const { chat, asked, inputs } = await waiting();
    await chat({ messages: [question('q'), decide(asked, true, { input: { sum: 1000 } })] });
    expect(inputs[1].uiMessages[1].parts[1].input).toEqual({ sum: 1 });
  });

  test('counts once, and only if the relay asked for it', async () => {
    const { post, asked, inputs } = await waiting();
    const statusOf = async (message, headers?) => {
      const response = await post({ messages: [question('q'), message] }, headers);
      await response.text();
      return response.status;
    };
    const [decided, key] = [decide(asked, true), { 'idempotency-key': 'k' }];
    expect(await statusOf({ ...decided, id: 'unknown' })).toBe(409);
    expect(await statusOf(decide(asked, true, { approval: { id: 'made up', approved: true } }))).toBe(409);
    expect([await statusOf(decided, key), await statusOf(decided, key), await statusOf(decided)]).toEqual([
      200, 200, 409,
    ]);
    expect(inputs).toHaveLength(2);
  });

  test('counts once when a second request overtakes the first', async () => {
    const held = Promise.withResolvers();
    const arrived = Promise.withResolvers();
    const beforeRun = async ({ body }) => {
      if (!body.isSlow) return;
      arrived.resolve();
      await held.promise;
    };
    const { chat, asked, inputs, history } = await waiting({ beforeRun });
    const slow = chat({ message: decide(asked, true), isSlow: true });
    await arrived.promise;
    await chat({ message: decide(asked, true) });
    held.resolve();
    expect((await slow).at(-1).errorText).toContain('answered already');
    expect((await history())[1].parts[1]).toMatchObject({ state: 'output-available', output: 'paid' });
    expect(inputs).toHaveLength(2);
  });

  test('is kept with the result of a tool that then ran in the client', async () => {
    const { chat, history } = await startAgent((run) => (run === 0 ? ASKS : say('Done')));
    await chat({ message: question('q') });
    const message = decide((await history())[1], true, { state: 'output-available', output: '1' });
    await chat({ message });
    expect((await history())[1].parts[1]).toEqual(message.parts[1]);
  });

  test.each([
    ['messages', true],
    ['message', true],
    ['messages', false],
    ['message', false],
  ])('of a plain producer, decided by %s as %s, shows in its prompt', async (field, approved) => {
    const prompts = [];
    const m = async ({ messages }, emit) => {
      if (prompts.push(messages) > 1) return;
      emit({ type: 'tool-call', id: 'c', name: 'f', arguments: '{}' });
      emit({ type: 'approval', id: 'c', approvalId: 'a' });
    };
    const { chat, asked } = await waiting({ models: { m } });
    const decided = decide(asked, approved);
    await chat({ [field]: field === 'message' ? decided : [question('q'), decided] });
    const refusal = approved ? [] : [{ tool_call_id: 'c', content: expect.stringContaining('did not allow') }];
    expect(prompts[1].slice(1)).toMatchObject([{ tool_calls: [{ id: 'c' }] }, ...refusal]);
  });

  test('keeps the earlier turns in the prompt of a client that sends only its last message', async () => {
    const { chat, history, inputs } = await startAgent((run) => (run === 1 ? ASKS : say('a')));
    for (const id of ['one', 'two']) await chat({ message: question(id) });
    const before = await history();
    await chat({ message: decide(before[3], true) });
    expect(inputs[2].uiMessages).toEqual(before.with(3, decide(before[3], true)));
  });

  test('is not passed on from an earlier message', async () => {
    const { chat, asked, inputs } = await waiting();
    await chat({ messages: [question('q'), decide(asked, true), question('next')] });
    expect(JSON.stringify(inputs[1].uiMessages)).not.toContain('approved');
  });
});
