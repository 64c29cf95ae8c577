import { describe, expect, test } from 'vitest';
import { chat, DONE, decode, frame, STOP, says } from '../support/streams.ts';

const tool = (delta) => chat({ tool_calls: [delta] });
const fn = (name, args) => ({ function: { name, arguments: args } });
const counts = (prompt_tokens, completion_tokens) => ({ prompt_tokens, completion_tokens });
const usage = { inputTokens: 9, outputTokens: 2 };

describe('text and reasoning', () => {
  test.each([
    ['reasoning_content', chat({ reasoning_content: 'r', content: 't' })],
    ['reasoning', chat({ reasoning_content: '', reasoning: 'r', content: 't' })],
    ['reasoning_text', chat({ reasoning_text: 'r' }) + says('t')],
    ['reasoning_details alone', chat({ reasoning_details: [{ summary: 'r' }] }) + says('t')],
    ['reasoning sent twice', chat({ reasoning: 'r', reasoning_details: [{ text: 'r' }] }) + says('t')],
    [
      'a list of parts',
      chat({
        content: [
          { type: 'thinking', thinking: [{ type: 'text', text: 'r' }] },
          { type: 'text', text: 't' },
        ],
      }),
    ],
    ['text beside its delta', chat({ reasoning: 'r' }) + chat({ content: 't' }, { text: 't' })],
    ['a message beside its delta', chat({ reasoning: 'r', content: 't' }, { message: { content: 't' } })],
    ['a message after its deltas', chat({ reasoning: 'r', content: 't' }) + chat({}, { message: { content: 't' } })],
    ['no choices at first', frame({ choices: [], prompt_filter_results: [] }) + chat({ reasoning: 'r', content: 't' })],
    ['an empty finish reason', chat({ reasoning: 'r' }, { finish_reason: '' }) + says('t')],
    [
      'code 0 and an empty error',
      chat({ reasoning: 'r', content: 't' }, {}, { code: 0, error: { code: 0, message: '' } }),
    ],
  ])('reads %s', (_, body) => {
    expect(decode(body + STOP)).toMatchObject({ text: 't', reasoning: 'r', finishReason: 'stop', error: undefined });
  });

  test('reads legacy completions, a token sent as a number, and a refusal', () => {
    expect(decode(frame({ choices: [{ text: 'old', finish_reason: 'length' }] })).text).toBe('old');
    expect(decode(says(0, 42) + STOP).text).toBe('042');
    expect(decode(chat({ refusal: 'no' }) + STOP)).toMatchObject({ text: '', refusal: 'no' });
  });

  test('joins a surrogate pair that two events split', () => {
    const { events } = decode(says('a\ud83c', '\udf0a', '\ud83c') + STOP);
    expect(events.slice(0, -1).map(({ text }) => text)).toEqual(['a', '🌊', '\ud83c']);
  });

  test('passes on further choices, logprobs, signatures and unknown payloads, and sources once', () => {
    const cited = chat({}, {}, { citations: ['u'] });
    const body = [
      chat({ content: 'a' }, { logprobs: { content: [1] } }),
      chat({ content: 'b' }, { index: 1 }),
      chat({ reasoning_details: [{ signature: 's' }] }),
      cited + cited,
      frame({ step: 1 }, 'progress'),
    ];
    const { text, extras } = decode(body.join('') + STOP);
    expect(text).toBe('a');
    expect(extras.map(([name]) => name)).toEqual(['logprobs', 'choice', 'reasoning_details', 'citations', 'progress']);
  });
});

describe('tool calls', () => {
  const A = ['a', 'f', '{"x":1}'];
  const B = ['b', 'g', '{"y":2}'];
  const open = (index, [id, name], args = '') => tool({ index, id, ...fn(name, args) });
  const more = (index, args, rest = {}) => tool({ index, ...fn(null, args), ...rest });

  test.each([
    ['interleaved', open(0, A) + open(1, B, '{"y"') + more(0, A[2]) + more(1, ':2}')],
    ['no index', open(undefined, A, '{"x"') + more(undefined, ':1}') + open(undefined, B, B[2])],
    ['one index for all', open(0, A, A[2]) + open(0, B) + more(0, B[2])],
    ['an index from 1, or -1', open(1, A, A[2]) + open(-1, B, B[2])],
    ['id and name repeated', open(0, A, '{"x"') + open(0, A, ':1}') + open(1, B, B[2])],
    ['empty id and name', open(0, A) + open(0, ['', ''], A[2]) + open(1, B, B[2]) + open(2, ['', ''])],
    ['a new id on each piece', open(0, A) + more(0, A[2], { id: 'z' }) + open(1, B, B[2])],
    ['a new index on each piece', open(0, A) + more(1, A[2]) + open(2, B, B[2])],
    ['arguments as an object', open(0, A, { x: 1 }) + open(1, B, { y: 2 })],
    ['the whole call repeated', open(0, A, A[2]) + open(0, A, A[2]) + open(1, B, '{}') + open(1, B, B[2])],
    ['a custom tool', open(0, A, A[2]) + tool({ index: 1, id: 'b', custom: { name: 'g', input: B[2] } })],
  ])('assembles calls with %s', (_, body) => {
    const { toolCalls, finishReason, rawFinishReason } = decode(body + STOP);
    expect(toolCalls.map(Object.values)).toEqual([A, B]);
    expect([finishReason, rawFinishReason]).toEqual(['tool_calls', 'stop']);
  });

  test('makes up distinct ids, and tells apart two calls that have only a name', () => {
    const { toolCalls, events } = decode(open(0, ['', 'f'], '{}') + open(0, ['', 'f'], '{}') + DONE);
    expect(toolCalls.map(({ arguments: args }) => args)).toEqual(['{}', '{}']);
    expect(new Set(toolCalls.map(({ id }) => id)).size).toBe(2);
    expect(events[0]).toEqual({ type: 'tool-delta', index: 0, ...toolCalls[0], arguments: '' });
  });

  test('keeps apart two indexes that share an id', () => {
    const body = open(0, A) + open(1, A) + more(0, '{}', { id: 'a' }) + more(1, '[]', { id: 'a' });
    expect(decode(body + STOP).toolCalls.map((call) => call.arguments)).toEqual(['{}', '[]']);
  });

  test('reads the legacy function_call, and a name that comes in pieces', () => {
    const body = [{ name: 'get_' }, { name: 'time' }, { arguments: '{}' }].map((piece) =>
      chat({ function_call: piece, tool_calls: [] }),
    );
    expect(decode(body.join('') + STOP).toolCalls).toMatchObject([{ name: 'get_time', arguments: '{}' }]);
  });

  test('delivers empty arguments as they are, and never a call that was cut', () => {
    expect(decode(open(0, A) + STOP).toolCalls).toEqual([{ id: 'a', name: 'f', arguments: '' }]);
    expect(decode(open(0, A, '{"x"'))).toMatchObject({ toolCalls: [], error: { code: 'truncated' } });
  });
});

describe('endings', () => {
  const finish = chat({}, { finish_reason: 'stop' });

  test.each([
    ['after the finish reason', finish + frame({ choices: [], usage: counts(9, 2) })],
    ['with no choices', finish + frame({ usage: counts(9, 2) })],
    ['in every chunk', chat({}, {}, { usage: counts(0, 0) }) + chat({}, {}, { usage: counts(9, 2) }) + finish],
    ['under x_groq', chat({}, { finish_reason: 'stop' }, { x_groq: { usage: counts(9, 2) } })],
    ['inside the choice', chat({}, { finish_reason: 'stop', usage: counts(9, 2) })],
  ])('finds usage %s', (_, body) => {
    expect(decode(body + DONE).events).toEqual([
      { type: 'finish', finishReason: 'stop', rawFinishReason: 'stop', usage, sessionId: null },
    ]);
  });

  test('needs a finish reason or [DONE], but not both', () => {
    expect(decode(says('a') + finish).error).toBeUndefined();
    expect(decode(says('a') + DONE)).toMatchObject({ error: undefined, finishReason: null });
    expect(decode(says('a')).error).toMatchObject({ code: 'truncated', retryable: true, partial: { text: 'a' } });
    expect(decode(DONE).error.code).toBe('truncated');
  });

  test('is cut while a further choice is unfinished', () => {
    expect(decode(chat({ content: 'b' }, { index: 1 }) + finish).error.code).toBe('truncated');
  });

  test('fails on an error after the finish reason, and keeps its usage', () => {
    const { error } = decode(finish + chat({}, {}, { error: { message: 'late' }, usage: counts(9, 2) }) + DONE);
    expect(error).toMatchObject({ message: 'late', partial: { usage, rawFinishReason: 'stop' } });
  });

  test('fails on a finish reason that means failure, or an error inside the choice', () => {
    expect(decode(chat({}, { finish_reason: 'network_error' }) + DONE).error.providerCode).toBe('network_error');
    expect(decode(chat({}, { finish_reason: 'error', error: { message: 'why' } }) + DONE).error.message).toBe('why');
  });

  test('takes a message in a stream for text, but not for an ending', () => {
    const body = chat({ role: 'assistant' }) + frame({ choices: [{ message: { content: 'a' } }] });
    expect(decode(body).error).toMatchObject({ code: 'truncated', partial: { text: 'a' } });
  });

  test('reads a whole answer that was not streamed', () => {
    const message = { content: 'all', tool_calls: [fn('f', '{}'), fn('f', '')] };
    const { text, toolCalls, error } = decode(JSON.stringify({ choices: [{ message }] }, null, 2));
    expect([text, toolCalls.length, error]).toEqual(['all', 2, undefined]);
  });
});

test('the word "null" is no finish reason', () => {
  expect(decode(chat({ content: 'a' }, { finish_reason: 'null' })).error.code).toBe('truncated');
});

test("passes on Baidu's and Zhipu's sources, and a moderation flag", () => {
  const sources =
    chat({ content: 'a' }, {}, { search_results: [{ url: 'b' }] }) + chat({}, {}, { web_search: [{ link: 'z' }] });
  const { extras } = decode(sources + chat({}, { finish_reason: 'content_filter', flag: 4 }));
  expect(extras.map(([name]) => name)).toEqual(['search_results', 'web_search', 'flag']);
});
