import { describe, expect, test } from 'vitest';
import { chat, DONE, decode, decodeChunks, frame, STOP, says, seededRandom, typed } from '../support/streams.ts';

const call = (index, id, name, piece) => chat({ tool_calls: [{ index, id, function: { name, arguments: piece } }] });
const inChat = (pieces) =>
  call(0, 't', 'f', '') + pieces.map((piece) => call(0, undefined, undefined, piece)).join('') + STOP;
const named = (pieces) => pieces.map((piece) => call(0, 't', 'f', piece)).join('') + STOP;
const blockStart = (index, id = 't') =>
  typed({ type: 'content_block_start', index, content_block: { type: 'tool_use', id, name: 'f', input: {} } });
const input = (index, partial_json) =>
  typed({ type: 'content_block_delta', index, delta: { type: 'input_json_delta', partial_json } });
const blockStop = (index) => typed({ type: 'content_block_stop', index });
const MESSAGE_END =
  typed({ type: 'message_delta', delta: { stop_reason: 'tool_use' } }) + typed({ type: 'message_stop' });
const inAnthropic = (pieces) =>
  blockStart(0) + pieces.map((piece) => input(0, piece)).join('') + blockStop(0) + MESSAGE_END;
const inResponses = (pieces) =>
  typed({
    type: 'response.output_item.added',
    output_index: 0,
    item: { type: 'function_call', call_id: 't', name: 'f' },
  }) +
  pieces.map((delta) => typed({ type: 'response.function_call_arguments.delta', output_index: 0, delta })).join('') +
  typed({ type: 'response.completed', response: {} });

/** Each call's arguments, which must equal its deltas joined: that is all that an OpenAI client of the relay sees. */
function argumentsIn({ toolCalls, events, error }) {
  expect(error).toBeUndefined();
  const joined = [];
  for (const event of events)
    if (event.type === 'tool-delta') joined[event.index] = (joined[event.index] ?? '') + event.arguments;
  expect(toolCalls.map((done) => done.arguments)).toEqual(joined);
  return joined;
}

describe.each([
  ['chat', inChat],
  ['chat that names the call in every delta', named],
  ['Anthropic', inAnthropic],
  ['Responses', inResponses],
])('arguments in %s', (_, bodyOf) => {
  test.each([
    ['cumulative', ['{"a', '{"a":', '{"a":1}']],
    ['cumulative from a colon', ['{"a":', '{"a":1', '{"a":1}', '{"a":1}']],
    ['cumulative from a brace', ['{', '{"a":1}']],
    ['whole again', ['{"a"', ':1}', '{"a":1}']],
    ['again with other spaces', ['{"a":1}', '{"a": 1}'], /^\{"a": ?1\}$/],
    ['again in pieces', ['{"a"', ':1}', '{"a"', ':1}']],
    ['twice in one piece', ['{"a":1}{"a":1}']],
    ['after a placeholder', ['{}', '{"a"', ':1}']],
    ['before a placeholder', ['{"a":1}', '{}']],
  ])('come once when they are %s', (_, pieces, spelling) => {
    const result = decode(bodyOf(pieces));
    if (spelling) expect(result.toolCalls).toMatchObject([{ arguments: expect.stringMatching(spelling) }]);
    else expect(argumentsIn(result)).toEqual(['{"a":1}']);
  });

  test('are never changed when they are valid, wherever they are cut', () => {
    const random = seededRandom(3);
    for (const whole of ['{"a":{"a":{"a":1}}}', '{"a":[{"a":[{}]},{}]}', '{"tex":"\\\\frac{a}{b}{}{}"}', '{}']) {
      for (let round = 0; round < 100; round++) {
        const pieces = whole.match(new RegExp(`^.{1,${1 + random(12)}}|.{1,${1 + random(9)}}`, 'g'));
        expect(argumentsIn(decodeChunks([bodyOf(pieces)]))).toEqual([whole]);
      }
    }
  });
});

describe('tool calls', () => {
  test('keep arguments that a token limit cut inside a nested object', () => {
    const body = inChat(['{"a":', '{"a":1}']).replace('"stop"', '"length"');
    expect(argumentsIn(decode(body))).toEqual(['{"a":{"a":1}']);
  });

  test('keep the repeats in a tool that takes free text', () => {
    const custom = (fields) => chat({ tool_calls: [{ index: 0, ...fields }] });
    const body =
      custom({ id: 't', custom: { name: 'f', input: '{"a":1}' } }) + custom({ custom: { input: '{"a":1}' } });
    expect(argumentsIn(decode(body + STOP))).toEqual(['{"a":1}{"a":1}']);
  });

  const ollamaCall = `${JSON.stringify({ message: { tool_calls: [{ id: 't', function: { name: 'f', arguments: { a: 1 } } }] }, done: false })}\n`;
  test.each([
    ['under new indexes', [0, 1, 2].map((index) => call(index, 't', 'f', '{"a":1}')).join('') + STOP],
    ['in pieces', call(0, 't', 'f', '{"a":1}') + call(1, 't', 'f', '{"a"') + call(1, '', '', ': 1}') + STOP],
    [
      'with a new index for each piece',
      call(0, 't', 'f', '') + call(1, 't', 'f', '{"a"') + call(2, 't', 'f', ':1}') + STOP,
    ],
    [
      'as a second block',
      [0, 1].map((at) => blockStart(at) + input(at, '{"a":1}') + blockStop(at)).join('') + MESSAGE_END,
    ],
    ['in a second line', `${ollamaCall}${ollamaCall}{"message":{},"done":true}\n`],
  ])('run once when sent again %s', (_, body) => {
    expect(argumentsIn(decode(body))).toEqual(['{"a":1}']);
  });

  test('that share an id but differ all run, in order and with distinct ids', () => {
    const result = decode(
      call(0, 't', 'f', '{"a":1}') + call(1, 't', 'f', '{"a":2}') + call(2, 'u', 'f', '{"a":3}') + STOP,
    );
    expect(argumentsIn(result)).toEqual(['{"a":1}', '{"a":2}', '{"a":3}']);
    expect(new Set(result.toolCalls.map(({ id }) => id)).size).toBe(3);
  });

  test("take pieces after their block's stop, or fail if the call has gone out", () => {
    const early = blockStart(0) + input(0, '{"a"') + blockStop(0) + input(0, ':1}') + MESSAGE_END;
    expect(argumentsIn(decode(early))).toEqual(['{"a":1}']);
    const late = blockStart(0) + input(0, '{"a":1}') + blockStop(0) + input(0, '{"b":2}') + MESSAGE_END;
    expect(decode(late).error.code).toBe('malformed');
    expect(decode(blockStart(0) + input(5, '{"a":1}') + MESSAGE_END).error.code).toBe('malformed');
  });

  test('count when they come as one object, or only in the closing message', () => {
    const whole = { id: 't', function: { name: 'f', arguments: '{"a":1}' } };
    expect(argumentsIn(decode(chat({ tool_calls: whole }) + DONE))).toEqual(['{"a":1}']);
    const closed = decode(says('Hi') + chat({}, { message: { content: 'Hi', tool_calls: [whole] } }) + DONE);
    expect([closed.text, argumentsIn(closed)]).toEqual(['Hi', ['{"a":1}']]);
  });

  const LONG =
    '{"a":7310045512099000003,"b":[7310045512099000004,-0.12345678901234567890],"c":"7310045512099000005\\""}';
  test.each([
    ['chat', call(0, 't', 'f', 'X') + STOP],
    [
      'Gemini',
      frame({
        candidates: [{ content: { parts: [{ functionCall: { name: 'f', args: 'X' } }] }, finishReason: 'STOP' }],
      }),
    ],
    ['Anthropic', blockStart(0).replace('{}', '"X"') + MESSAGE_END],
  ])('keep every digit of object arguments in %s', (_, body) => {
    expect(argumentsIn(decode(body.replace('"X"', LONG)))).toEqual([LONG]);
  });
});

describe('a choice index', () => {
  const at = (index, content, finish_reason = null) => chat({ content }, { index, finish_reason });

  test.each([
    ['from 0', at(0, 'a') + at(1, 'b') + at(2, 'c') + at(3, '', 'stop'), 'abc'],
    ['from 1', at(1, 'a') + at(2, 'b') + at(2, '', 'stop'), 'ab'],
    ['and finishes at 0', at(0, 'a') + at(1, 'b') + at(4, 'c') + at(0, '', 'stop'), 'abc'],
    ['past any number of choices', Array.from({ length: 300 }, (_, index) => at(index, 'a')).join(''), 'a'.repeat(300)],
  ])('that counts chunks %s gives the whole text', (_, body, text) => {
    expect(decode(body + DONE)).toMatchObject({ text, error: undefined, extras: [] });
  });

  test.each([
    at(1, 'a') + at(1, 'b') + at(1, '', 'stop'),
    at(0, 'a') + at(1, 'b') + at(1, 'c', 'stop'),
    at(0, 'a') + at(1, 'b') + at(2, 'c') + at(3, '', 'stop') + at(0, '', 'stop'),
  ])('that fits neither a counter nor several answers is an error', (body) => {
    expect(decode(body + DONE).error.code).toBe('malformed');
  });

  test('still tells several short answers apart', () => {
    const body = at(0, 'a') + at(1, 'b') + at(2, 'c') + [2, 1, 0].map((index) => at(index, '', 'stop')).join('');
    expect(decode(body + DONE)).toMatchObject({ text: 'a', error: undefined, extras: { length: 4 } });
  });
});

describe('cumulative', () => {
  const read = (body) => decode(body + STOP, { cumulative: true });

  test('takes what each snapshot adds, to text, reasoning and think tags alike', () => {
    const thoughts = chat({ reasoning_content: 'h' }) + chat({ reasoning_content: 'hm', content: 'a' });
    expect(read(thoughts + says('aa', 'aa', 'aab'))).toMatchObject({ reasoning: 'hm', text: 'aab' });
    expect(read(says('<thi', '<think>hm', '<think>hm</think>a'))).toMatchObject({ reasoning: 'hm', text: 'a' });
  });

  test('waits for a character that is not whole yet', () => {
    expect(read(says('a\ufffd', 'a汉', 'a汉\ufffd')).events.map(({ text }) => text)).toEqual([
      'a',
      '汉',
      '\ufffd',
      undefined,
    ]);
  });

  test('replaces text that the server rewrote, and refuses plain pieces', () => {
    expect(read(says('<think>hm</think>It is ,', '<think>hm</think>It is, so'))).toMatchObject({
      reasoning: 'hm',
      text: 'It is, so',
    });
    expect(read(says('It', ' is')).error.message).toMatch(/turn off cumulative/);
  });

  test('is never guessed', () => {
    expect(decode(says('ha', 'haha', 'hahaha') + STOP).text).toBe('ha'.repeat(6));
  });
});
