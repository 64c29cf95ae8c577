import { readFileSync } from 'node:fs';
import * as ai from 'ai7';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { resumingFetch } from '../../src/index.ts';
import { fromUIMessageStream } from '../../src/server/index.ts';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';
import { plainChat } from './use-chat.ts';

cleanUpAfterEach();

const text = fc.string({ unit: fc.constantFrom('a', '词', '😀', '\n', '"', '\0', ' ', '1'), maxLength: 4 });
const json = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    text,
    fc.integer(),
    fc.constantFrom(null, true),
    fc.array(tie('value'), { maxLength: 2 }),
    tie('object'),
  ),
  object: fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('value'), { noNullPrototype: true }),
}));
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const providerMetadata = json.object.map((fields) => ({ provider: fields }));
const CITATION = { source: { type: 'source', sourceType: 'url', id: 's', url: 'https://example.com/' } };

/** Raw material for one chunk. `MOVES` makes of it whichever chunk is valid at that point. */
const draw = fc.record({
  move: fc.nat(),
  pick: fc.nat(),
  flag: fc.boolean(),
  text,
  value: json.value,
  object: json.object,
  notes: some({ providerMetadata }),
  tool: some({ providerExecuted: fc.boolean(), toolMetadata: json.object }),
  title: some({ title: text }),
  approval: some({
    approvalDescriptor: json.value,
    inputSchemaInput: json.value,
    reason: text,
    isAutomatic: fc.boolean(),
    signature: text,
  }),
});

const inState = (message, { pick }, ...states) => {
  const calls = message.calls.filter(({ state }) => states.includes(state));
  return calls[pick % calls.length];
};

function newCall(message, { flag, pick }) {
  // An id is used again in later steps, as some models do.
  const isFree = !message.calls.some(
    (call) => call.toolCallId === 'again' && (call.step === message.step || call.state !== 'done'),
  );
  const toolCallId = isFree && pick % 3 === 0 ? 'again' : `call-${message.count++}`;
  const call = { toolCallId, step: message.step, head: { toolCallId, toolName: 'f', ...(flag && { dynamic: true }) } };
  message.calls.push(call);
  return call;
}

const textMoves = (kind) => [
  (message, { pick, notes }) => {
    const id = `${pick % 3}`;
    message[kind].add(id);
    return { type: `${kind}-start`, id, ...notes };
  },
  ...Array(3).fill((message, { pick, text, notes }) => {
    const id = [...message[kind]][pick % message[kind].size];
    return id && { type: `${kind}-delta`, id, delta: text, ...notes };
  }),
  (message, { pick, notes, flag }) => {
    const id = [...message[kind]][pick % message[kind].size];
    const citations = flag && kind === 'text' && { citations: [CITATION] };
    return message[kind].delete(id) && { type: `${kind}-end`, id, ...notes, ...citations };
  },
];

/** A chunk for a call in one of these states, which it leaves in the state `next`. */
const onCall = (states, next, make) => (message, drawn) => {
  const call = inState(message, drawn, ...states);
  if (call) call.state = next;
  return call && make(call, drawn, message);
};

const MOVES = [
  ...textMoves('text'),
  ...textMoves('reasoning'),
  (message, drawn) => {
    const { head } = Object.assign(newCall(message, drawn), { state: 'streaming' });
    const encoding = drawn.pick % 2 === 0 && { inputEncoding: 'text' };
    return { type: 'tool-input-start', ...head, ...drawn.tool, ...drawn.title, ...drawn.notes, ...encoding };
  },
  onCall(['streaming'], 'streaming', ({ toolCallId }, { text }) => ({
    type: 'tool-input-delta',
    toolCallId,
    inputTextDelta: text,
  })),
  onCall(['streaming'], 'called', ({ head }, { value, tool, notes }) => ({
    type: 'tool-input-available',
    ...head,
    input: value,
    ...tool,
    ...notes,
  })),
  onCall(['streaming'], 'done', ({ head }, { text, tool, title }) => ({
    type: 'tool-input-error',
    ...head,
    input: text,
    errorText: text,
    ...tool,
    ...title,
  })),
  ...Array(3).fill((message, drawn) => {
    const { head } = Object.assign(newCall(message, drawn), { state: 'called' });
    return { type: 'tool-input-available', ...head, input: drawn.value, ...drawn.tool, ...drawn.title, ...drawn.notes };
  }),
  ...Array(2).fill(
    onCall(['called'], 'asked', (call, { approval }, message) => {
      call.approvalId = `approval-${message.count++}`;
      return { type: 'tool-approval-request', toolCallId: call.toolCallId, approvalId: call.approvalId, ...approval };
    }),
  ),
  onCall(['asked'], 'approved', ({ approvalId }, { notes }) => ({
    type: 'tool-approval-response',
    approvalId,
    approved: true,
    ...notes,
  })),
  onCall(['asked'], 'denied', ({ approvalId }, { text }) => ({
    type: 'tool-approval-response',
    approvalId,
    approved: false,
    reason: text,
  })),
  onCall(['denied'], 'done', ({ toolCallId }) => ({ type: 'tool-output-denied', toolCallId })),
  onCall(['called', 'approved', 'running'], 'running', ({ toolCallId }, { value }) => ({
    type: 'tool-output-available',
    toolCallId,
    output: value,
    preliminary: true,
  })),
  onCall(['called', 'approved', 'running'], 'done', ({ toolCallId }, { value, tool, notes }) => ({
    type: 'tool-output-available',
    toolCallId,
    output: value,
    ...tool,
    ...notes,
  })),
  onCall(['called', 'approved', 'running'], 'done', ({ toolCallId }, { text, notes }) => ({
    type: 'tool-output-error',
    toolCallId,
    errorText: text,
    ...notes,
  })),
  onCall(['called'], 'running', ({ toolCallId }, { text }) => ({
    type: 'finish-step',
    runningToolResults: [{ type: 'tool-result', toolCallId, toolName: 'f', output: { type: 'text', value: text } }],
  })),
  (_, { flag, text }) => ({ type: 'finish-step', ...(flag && { lateToolCallIds: [text] }) }),
  (message) => {
    // A call's input does not go on into another step.
    if (inState(message, { pick: 0 }, 'streaming')) return undefined;
    message.step++;
    return { type: 'start-step' };
  },
  (message) => {
    // Only a step that is under way can be taken back.
    if (message.step === message.finishedStep) return undefined;
    message.calls = message.calls.filter(({ step }) => step !== message.step);
    for (const kind of ['text', 'reasoning']) message[kind].clear();
    return { type: 'reset-step' };
  },
  (_, { text, title, notes }) => ({
    type: 'source-url',
    sourceId: text,
    url: 'https://example.com/',
    ...title,
    ...notes,
  }),
  (_, { text, notes }) => ({
    type: 'source-document',
    sourceId: text,
    mediaType: 'text/plain',
    title: text,
    filename: text,
    ...notes,
  }),
  (_, { text, flag, notes }) => ({
    type: 'file',
    url: 'data:,a',
    mediaType: 'image/png',
    ...(flag && { filename: text }),
    ...notes,
  }),
  (_, { notes }) => ({ type: 'reasoning-file', url: 'data:,a', mediaType: 'image/png', ...notes }),
  (_, { notes }) => ({ type: 'custom', kind: 'a.b', ...notes }),
  (_, { text }) => ({ type: 'steering-message', id: 'steer', parts: [{ type: 'text', text }] }),
  (_, { value, flag, pick }) => ({ type: flag ? 'data-a' : 'data-b', id: `${pick % 2}`, data: value }),
  (_, { value, flag }) => ({ type: 'data-a', data: value, ...(flag && { transient: true }) }),
  (_, { object }) => ({ type: 'message-metadata', messageMetadata: object }),
  (_, { object }) => ({ type: 'start', messageMetadata: object }),
];

const ENDINGS = [
  [{ type: 'finish', finishReason: 'stop', messageMetadata: { a: { done: true } } }],
  [{ type: 'finish', finishReason: 'tool-calls' }],
  [],
  [{ type: 'abort', reason: 'enough' }],
  [{ type: 'error', errorText: 'No luck' }],
];

const run = fc.record({ draws: fc.array(draw, { maxLength: 40, size: 'max' }), ending: fc.nat(ENDINGS.length - 1) });

function chunksOf(message, { draws, ending }) {
  const moves = draws.flatMap((drawn) => {
    const chunk = MOVES[drawn.move % MOVES.length](message, drawn);
    if (chunk?.type === 'finish-step') message.finishedStep = message.step;
    return chunk || [];
  });
  // A client shows a step's start, and a reset that removes nothing, only with the next change to the message.
  const last = { type: 'data-last', data: 0 };
  return [{ type: 'start', messageId: message.id }, ...moves, last, ...ENDINGS[ending]];
}

/** A fetch whose responses break off after these numbers of bytes, one for each. */
const cutting = (lengths) => async (url, init) => {
  const response = await fetch(url, init);
  const bytes = await response.bytes();
  return new Response(bytes.subarray(0, lengths.length > 0 ? lengths.pop() % (bytes.length + 1) : undefined), response);
};

/** Messages as JSON. History does not guess at the arguments of a call that broke off, as a client does. */
const plain = (messages, isHistory = false) =>
  JSON.parse(JSON.stringify(messages), (_, value) =>
    isHistory && value?.state === 'input-streaming' && value.inputEncoding !== 'text'
      ? { ...value, input: 'partial' }
      : value,
  );

test('any valid chunks give the same messages as on a plain route: live, cut, resumed and from history', async () => {
  let chunks;
  let prompt;
  const agent = fromUIMessageStream(({ uiMessages }) => {
    prompt = uiMessages;
    return ReadableStream.from(chunks);
  });
  const { url, send } = await startRelay({}, { models: { agent } });
  const api = `${url}/api/chat`;
  const plainRoute = async () => ai.createUIMessageStreamResponse({ stream: ReadableStream.from(chunks) });
  const seen = new Set();
  let chats = 0;
  let continuations = 0;

  const property = fc.asyncProperty(
    run,
    run,
    fc.array(fc.nat(), { maxLength: 3 }),
    fc.boolean(),
    async (first, second, cuts, approved) => {
      const id = `chat-${chats++}`;
      const expected = plainChat(ai, { id, transport: { fetch: plainRoute } });
      const live = plainChat(ai, { id, transport: { api, fetch: resumingFetch({ fetch: cutting([...cuts]) }) } });
      const message = { id: 'reply', text: new Set(), reasoning: new Set(), calls: [], step: 0, count: 0 };

      async function compare(asked) {
        for (const { type } of chunks) seen.add(type);
        for (const chat of [expected, live]) await chat.sendMessage(asked);
        expect([live.status, live.error?.message, plain(live.messages)]).toEqual([
          expected.status,
          expected.error?.message,
          plain(expected.messages),
        ]);
        const { messages } = await (await send('GET', `/api/chat/${id}`)).json();
        expect(plain(messages, true)).toEqual(plain(expected.messages, true));
        await ai.validateUIMessages({ messages });
        // Named, because a run that left calls to the client is not replayed unasked.
        const runId = (await (await send('GET', `/v1/sessions/${id}`)).json()).messages.at(-1).run_id;
        const prepareReconnectToStreamRequest = () => ({ api: `${api}/${id}/stream?run_id=${runId}` });
        const fetch = resumingFetch({ fetch: cutting([...cuts]) });
        const reloaded = plainChat(ai, { id, messages, transport: { api, fetch, prepareReconnectToStreamRequest } });
        await reloaded.resumeStream();
        expect([reloaded.status, plain(reloaded.messages)]).toEqual([expected.status, plain(expected.messages)]);
      }

      chunks = chunksOf(message, first);
      await compare({ id: 'question', role: 'user', parts: [{ type: 'text', text: 'q' }] });
      const waiting = message.calls.filter(({ state }) => state === 'asked');
      if (waiting.length === 0 || first.ending > 2) return;
      for (const call of waiting) {
        call.state = approved ? 'approved' : 'denied';
        for (const chat of [expected, live])
          await chat.addToolApprovalResponse({ id: call.approvalId, approved, reason: 'because' });
      }
      const sent = plain(expected.messages, true);
      Object.assign(message, { text: new Set(), reasoning: new Set(), finishedStep: message.step });
      chunks = chunksOf(message, second);
      await compare(undefined);
      expect(plain(prompt, true)).toEqual(sent);
      continuations++;
    },
  );
  await fc.assert(property, { seed: 15, numRuns: 200, endOnFailure: true });

  const source = readFileSync(
    new URL('node_modules/ai7/src/ui-message-stream/ui-message-chunks.ts', import.meta.url),
    'utf8',
  );
  const kinds = [...source.matchAll(/^ {6}type: '(.+)';$/gm)].map(([, kind]) => kind);
  expect([kinds.length > 25, kinds.filter((kind) => !seen.has(kind)), continuations > 10]).toEqual([true, [], true]);
});
