import { text as readText } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseExactJson } from '../../src/core/exact-json.ts';
import { withNewCallIds } from '../../src/providers/call-ids.ts';
import { Remedies } from '../../src/providers/remedies.ts';
import { repairPrompt } from '../../src/providers/repair.ts';
import { refusal, startModels } from '../support/models.ts';
import { cleanUpAfterEach, listen, startRelay, times } from '../support/relay.ts';

cleanUpAfterEach();

const user = (content) => ({ role: 'user', content });
const said = (content) => ({ role: 'assistant', content });
const call = (id, args = '{}', name = 'f') => ({ id, type: 'function', function: { name, arguments: args } });
const calling = (...tool_calls) => ({ role: 'assistant', content: '', tool_calls });
const result = (tool_call_id, content = 'r') => ({ role: 'tool', tool_call_id, content });
const file = (type, bytes) => ({
  type: 'file',
  file: { filename: 'a', file_data: `data:${type};base64,${Buffer.from(bytes).toString('base64')}` },
});
const LOOP = [user('q'), calling(call('a')), result('a')];

test.each([
  ['a sound prompt', [...LOOP, said('x'), user('y'), user('')], [...LOOP, said('x'), user('y'), user('')]],
  ...['{"a":"cu', '', 'null', '[1]'].map((args) => [
    `the arguments ${args}`,
    [calling(call('a', args)), result('a')],
    LOOP.slice(1),
  ]),
  ['arguments as an object', [calling(call('a', { n: 1 })), result('a')], [calling(call('a', '{"n":1}')), result('a')]],
  ['a made-up name', [calling(call('a', '{}', 'x.y')), result('a')], [calling(call('a', '{}', 'x_y')), result('a')]],
  ['a call that is there twice', [calling(call('a'), call('a')), result('a'), result('a')], LOOP.slice(1)],
  [
    'a call that is also a content block',
    [{ ...calling(call('a')), content: [{ type: 'tool_use', id: 'a', name: 'f', input: {} }] }, result('a')],
    LOOP.slice(1),
  ],
  [
    'a call and its result as content blocks',
    [
      said([{ type: 'tool_use', id: 'a', name: 'f', input: {} }]),
      user([{ type: 'tool_result', tool_use_id: 'a', content: 'r' }]),
    ],
    LOOP.slice(1),
  ],
  [
    'ids that repeat',
    [
      calling(call('f:0'), call('f:0', '{"n":1}')),
      result('f:0', 'x'),
      result('f:0', 'y'),
      calling(call('f:0')),
      result('f:0', 'z'),
    ],
    [
      calling(call('f:0'), call('f:1', '{"n":1}')),
      result('f:0', 'x'),
      result('f:1', 'y'),
      calling(call('f:2')),
      result('f:2', 'z'),
    ],
  ],
  [
    'a call with no result',
    [calling(call('a'), call('b')), result('a'), calling(call('c')), user('q')],
    [...LOOP.slice(1), user('q')],
  ],
  [
    'results with no id',
    [calling(call('a'), call('b'), call('c')), result(undefined, 'x'), result('b', 'y'), result('', 'z')],
    [calling(call('a'), call('b'), call('c')), result('a', 'x'), result('b', 'y'), result('c', 'z')],
  ],
  ['an empty instruction', [{ role: 'system', content: '' }, user('q')], [{ role: 'system', content: '' }, user('q')]],
  ['a result with no call', [user('q'), result('a')], [user('q'), user('r')]],
  ['a question before a result', [calling(call('a')), user('q'), result('a')], [...LOOP.slice(1), user('q')]],
  [
    'parallel calls in messages of their own',
    [calling(call('a')), calling(call('b')), result('a'), result('b')],
    [calling(call('a'), call('b')), result('a'), result('b')],
  ],
  [
    'empty messages and lists',
    [user(' '), said(null), { ...said('x'), tool_calls: [] }, user('q')],
    [said('x'), user('q')],
  ],
])('repairs %s', (_, prompt, repaired) => {
  expect(repairPrompt(prompt, undefined)).toEqual(repaired);
});

test("a custom tool's call keeps its free text", () => {
  const [{ tool_calls }] = repairPrompt(
    [calling(call('a', 'ls')), result('a')],
    [{ type: 'custom', custom: { name: 'f' } }],
  );
  expect(tool_calls).toEqual([{ id: 'a', type: 'custom', custom: { name: 'f', input: 'ls' } }]);
});

test('any history comes out sound, and a sound one stays as it is', () => {
  const id = fc.constantFrom('a', 'a1', 'b', '');
  const calls = fc.array(fc.tuple(id, fc.constantFrom('{}', '{"n":1}', '{')), { maxLength: 3 });
  const message = fc.oneof(
    fc.constantFrom(user('q'), said('x'), said('')),
    id.map((each) => result(each)),
    calls.map((list) => calling(...list.map((each) => call(...each)))),
  );
  const property = fc.property(fc.array(message, { maxLength: 12, size: 'max' }), (history) => {
    const repaired = repairPrompt([...history, user('last')], undefined);
    const [open, seen] = [new Set(), new Set([''])];
    for (const { role, tool_calls = [], tool_call_id } of repaired) {
      expect(role === 'tool' ? open.delete(tool_call_id) : open.size === 0).toBe(true);
      for (const made of tool_calls) {
        expect([seen.has(made.id), JSON.parse(made.function.arguments)]).toEqual([false, expect.any(Object)]);
        for (const ids of [open, seen]) ids.add(made.id);
      }
    }
    expect([repaired.at(-1), repairPrompt(repaired, undefined)]).toEqual([user('last'), repaired]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a new call gets an id that its chat does not hold yet', async () => {
  const made = { id: 'a', name: 'f', arguments: '{}' };
  const producer = withNewCallIds(async (_, emit) => {
    for (const index of [0, 0, 1]) emit({ type: 'tool-delta', index, ...made });
    times(2, () => emit({ type: 'tool-call', ...made }));
  });
  const ids = [];
  await producer({ messages: LOOP }, ({ id }) => void ids.push(id));
  expect(ids).toEqual(['a1', 'a1', 'a2', 'a1', 'a2']);
});

test('a file that holds text goes as text, whatever its label', async () => {
  const { ask, mocks } = await startModels({ main: {} });
  const texts = [
    file('application/vnd.ms-excel', '汉'),
    file('text/csv;charset=gbk', [0xba, 0xba]),
    file('', [0xff, 0xfe, 0x49, 0x6c]),
    { type: 'file', file: { filename: 'a', file_data: 'data:text/plain,%E6%B1%89' } },
  ];
  const others = [file('application/pdf', '%PDF-1'), file('application/zip', [0x50, 0x4b, 0, 0xff])];
  await ask({ messages: [user([...texts, ...others])] });
  expect(mocks.main.requests[0].body.messages[0].content).toEqual([
    ...times(4, () => ({ type: 'text', text: 'a:\n汉' })),
    ...others,
  ]);
});

test.each(['openai-chat', 'openai-responses', 'anthropic'])(
  '%s gets large integers whole, and no half emoji',
  async (kind) => {
    const big = '7310045512099000003';
    let body;
    const url = await listen(async (request, response) => {
      body = await readText(request);
      response.writeHead(404).end();
    });
    const params = parseExactJson(
      `{"tools":[{"type":"function","function":{"name":"f","parameters":{"const":${big}}}}]}`,
    );
    const messages = [user('cut \ud83d'), calling(call('a', `{"n":${big}}`)), result('a')];
    await (await startModels({ main: { url, kind } })).ask({ params, messages });
    expect([body.split(`:${big}}`).length - 1, body.includes('cut \ufffd')]).toEqual([2, true]);
  },
);

/** The bodies that an upstream gets which refuses the first request in these words. */
async function afterRefusal(complaint, input, kind = 'openai-chat') {
  const { ask, mocks } = await startModels({ main: { kind, replies: [refusal(complaint), { status: 404 }] } });
  await ask(input);
  return mocks.main.requests.map(({ body }) => body);
}

test.each([
  ['openai-chat', 'Unknown field stream_options', {}, 'stream_options'],
  [
    'openai-chat',
    "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    { max_tokens: 9 },
    'max_tokens',
  ],
  ['openai-responses', 'Encrypted content is not supported with this model.', {}, 'include'],
  ['anthropic', '`temperature` is deprecated for this model.', { temperature: 0 }, 'temperature'],
  ['anthropic', '`temperature` and `top_p` cannot both be specified', { temperature: 0, top_p: 1 }, 'top_p'],
  ['anthropic', 'This model does not support the effort parameter.', { reasoning_effort: 'low' }, 'output_config'],
  ['anthropic', '"thinking.type.disabled" is not supported for this model.', { reasoning_effort: 'none' }, 'thinking'],
  ['anthropic', 'Expected `thinking` or `redacted_thinking`, but found `tool_use`', { thinking: {} }, 'thinking'],
])('%s is asked again after "%s"', async (kind, complaint, params, field) => {
  expect((await afterRefusal(complaint, { params }, kind)).map((body) => field in body)).toEqual([true, false]);
});

test("the relay lowers a max_tokens of its own choosing, and never the caller's", async () => {
  const limitsFor = async (params) =>
    (await afterRefusal('max_tokens is too large', { params }, 'anthropic')).map(({ max_tokens }) => max_tokens);
  expect([await limitsFor({}), await limitsFor({ max_tokens: 1e6 })]).toEqual([[32_000, 4096], [1e6]]);
});

test.each([
  ['The `reasoning_content` in the thinking mode must be passed back', LOOP, [{}, { reasoning_content: ' ' }, {}]],
  ['Function call is missing a thought_signature', LOOP, [{}, { tool_calls: [{ extra_content: { google: {} } }] }, {}]],
  [
    'Tool call id was a but must be a-z, A-Z, 0-9',
    LOOP,
    [{}, { tool_calls: [call('ca978112c')] }, result('ca978112c')],
  ],
  [
    'Conversation roles must alternate',
    [user('a'), { role: 'developer', content: 'd' }, user('b')],
    [{ role: 'system', content: 'd' }, user('a\n\nb')],
  ],
])('the prompt is changed after "%s"', async (complaint, messages, changed) => {
  expect((await afterRefusal(complaint, { messages }))[1].messages).toMatchObject(changed);
});

const IMAGE = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };

test.each([
  ['an attachment', 'unknown variant `image_url`', [user([IMAGE]), said('x')], [user([{ type: 'text' }]), said('x')]],
  ['a question that got no reply', 'Content Exists Risk', [user('refused')], []],
  ['its length', 'prompt is too long', [user('1'), said('x'), user('2'), said('y')], [user('2'), said('y')]],
])(
  'a history that is refused for %s is shortened, but not if the caller has just sent it',
  async (_, complaint, history, kept) => {
    const messages = [...history, user('now')];
    expect((await afterRefusal(complaint, { messages, historyLength: history.length }))[1].messages).toMatchObject([
      ...kept,
      user('now'),
    ]);
    expect(await afterRefusal(complaint, { messages })).toHaveLength(1);
  },
);

test.each([
  ['temperature must be at most 2', [user([IMAGE]), user('now')]],
  ['unknown variant `image_url`', [user('q'), said('x'), user([IMAGE])]],
  ['prompt is too long', [user('now')]],
])('"%s" about the request itself is final', async (complaint, messages) => {
  expect(await afterRefusal(complaint, { messages, historyLength: messages.length - 1 })).toHaveLength(1);
});

test('all the questions of the current turn stay when its history is shortened', async () => {
  const own = [user('a long document'), user('Sum it up')];
  const sent = await afterRefusal('prompt is too long', { messages: [user('1'), said('x'), ...own], historyLength: 2 });
  expect(sent[1].messages).toEqual(own);
});

test("a session goes on once it has outgrown its model, while the OpenAI door's caller hears of it", async () => {
  const replies = ({ body }) => (body.messages.length > 3 ? refusal('prompt is too long') : {});
  const { client, send, mock } = await startRelay({ script: 'x', replies });
  for (const question of ['1', '2', '3', '4']) await client.ask(question, { sessionId: 's' }).answer();
  const { messages } = mock.requests.at(-1).body;
  expect(messages).toEqual([user('3'), said('x'), user('4')]);
  const whole = [{ role: 'system', content: 's' }, ...messages];
  expect((await send('POST', '/v1/chat/completions', { messages: whole })).status).toBe(400);
});

test('a prompt that is over the limit of tokens a minute is shortened, and never sent again as it is', async () => {
  const tooLarge = refusal('Request too large for m on tokens per min (TPM)', 429, 'rate_limit_exceeded');
  const replies = ({ body }) => (body.messages.length > 1 ? tooLarge : {});
  const { ask } = await startModels({ m: { replies } });
  const messages = [user('1'), said('x'), user('2')];
  expect(await ask({ messages })).toMatchObject({ asked: ['m'], error: { status: 429, retryable: false } });
  expect(await ask({ messages, historyLength: 2 })).toMatchObject({ asked: ['m', 'm'], text: 'm' });
});

test.each([
  ['Unrecognized request argument supplied: foo', false],
  ["Unknown parameter: 'foo'.", false],
  ["Unknown parameter: 'messages[0].content[0].image_url'.", true],
])('after "%s", the history is changed: %s', (complaint, isChanged) => {
  const image = { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AA' } }] };
  const messages = [image, { role: 'assistant', content: 'a' }, { role: 'user', content: 'q' }];
  expect(new Remedies([], { messages, historyLength: 2 }).next({ messages }, complaint) !== undefined).toBe(isChanged);
});

test('a useChat chat goes on after an attachment that its model refuses', async () => {
  const replies = ({ body }) => (JSON.stringify(body).includes('image_url') ? refusal('Bad request') : {});
  const { send } = await startRelay({ replies });
  const image = { role: 'user', parts: [{ type: 'file', mediaType: 'image/png', url: IMAGE.image_url.url }] };
  const text = { role: 'user', parts: [{ type: 'text', text: 'Never mind' }] };
  const chat = async (...messages) => (await send('POST', '/api/chat', { id: 'c', messages })).text();
  expect(await chat(image)).toContain('Bad request');
  expect(await chat(image, text)).toContain('"type":"finish"');
});
