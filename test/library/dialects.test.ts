import { describe, expect, test } from 'vitest';
import { SAMPLE_TEXT, SAMPLES } from '../support/samples.ts';
import { bytesOf, DONE, decode, decodeChunks, frame, STOP, says, typed } from '../support/streams.ts';

/** How many extras a sample holds, where it has any. */
const EXTRAS = { 'gemini-interactions': 1, cohere: 1, dify: 2, coze: 1 };

describe.each(Object.entries(SAMPLES))('%s', (dialect, frames) => {
  const body = frames.join('');

  test('is recognised, and refused under another name', () => {
    expect(decode(body)).toMatchObject({
      dialect,
      text: SAMPLE_TEXT,
      error: undefined,
      extras: { length: EXTRAS[dialect] ?? 0 },
    });
    expect(decode(body, { dialect }).text).toBe(SAMPLE_TEXT);
    const wrong = dialect === 'gemini' ? 'ollama' : 'gemini';
    expect(decode(body, { dialect: wrong }).error.message).toContain(`"${dialect}", not "${wrong}"`);
  });

  test('cut at any byte, gives the whole answer or an error with a prefix of it', () => {
    const bytes = bytesOf(body);
    const whole = decode(body);
    for (let length = 0; length < bytes.length; length++) {
      const { error, text, reasoning, toolCalls } = decodeChunks([bytes.subarray(0, length)]);
      if (error === undefined) {
        expect([text, reasoning, toolCalls]).toEqual([whole.text, whole.reasoning, whole.toolCalls]);
      } else {
        expect(error.code, `cut at ${length}`).toBe('truncated');
        expect(whole.text.startsWith(error.partial.text) && whole.reasoning.startsWith(reasoning)).toBe(true);
        expect(toolCalls).toEqual(whole.toolCalls.slice(0, toolCalls.length));
      }
    }
  });

  test.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['a BOM', (text) => `\ufeff${text}`],
    ['no blank lines', (text) => text.replaceAll('\n\n', '\n')],
    ['doubled line ends', (text) => text.replaceAll('\n', '\n\n')],
    ['no last newline', (text) => text.trimEnd()],
    ['spaces at the ends of lines', (text) => text.replaceAll('\n', '  \n')],
    ['an indent', (text) => text.replace(/^/gm, '    ')],
    ['a title and a code fence', (text) => `Capture of 2 January\n\`\`\`\n${text}\`\`\`\n`],
    ['headers on top', (text) => `HTTP/2 200\r\nreport-to: {"group":"a"}\r\n\r\n${text}`],
  ])('reads the same when saved with %s', (_, save) => {
    expect(decode(save(body)).events).toEqual(decode(body).events);
  });
});

describe('anthropic', () => {
  const start = (content_block) => typed({ type: 'content_block_start', index: 0, content_block });
  const delta = (fields) => typed({ type: 'content_block_delta', index: 0, delta: fields });
  const stop = typed({ type: 'message_delta', delta: { stop_reason: 'max_tokens' } });

  test('keeps the input tokens of the start and the output tokens of the end', () => {
    expect(decode(SAMPLES.anthropic.join('')).usage).toEqual({ inputTokens: 3, outputTokens: 9 });
  });

  test.each([
    [{ n: 1 }, '{"n":1}'],
    [{}, '{}'],
  ])('takes the input %j from the start when no pieces follow', (input, expected) => {
    const body =
      start({ type: 'tool_use', id: 't', name: 'f', input }) + delta({ type: 'input_json_delta', partial_json: '' });
    expect(decode(body + stop)).toMatchObject({ toolCalls: [{ arguments: expected }], finishReason: 'length' });
  });

  test('passes on server tools, redacted thinking and signatures as extras', () => {
    const body = [
      start({ type: 'server_tool_use', id: 's', name: 'search', input: {} }),
      delta({ type: 'input_json_delta', partial_json: '{}' }),
      start({ type: 'redacted_thinking', data: 'x' }),
      delta({ type: 'signature_delta', signature: 'sig' }),
      typed({ type: 'ping' }),
    ];
    const { toolCalls, extras } = decode(body.join('') + stop);
    expect(toolCalls).toEqual([]);
    expect(extras.map(([name]) => name)).toEqual([
      'content_block',
      'content_block_delta',
      'content_block',
      'signature',
    ]);
  });

  test('fails when a second message is spliced onto the first', () => {
    const opening = (id) => typed({ type: 'message_start', message: { id } }) + start({ type: 'text', text: id });
    expect(decode(opening('a') + opening('b') + stop).error).toMatchObject({
      code: 'truncated',
      partial: { text: 'a' },
    });
  });

  test('reads a whole message, and is cut by [DONE] before a stop reason', () => {
    const message = { type: 'message', content: [{ type: 'text', text: 'all' }], stop_reason: 'end_turn' };
    expect(decode(JSON.stringify(message))).toMatchObject({ text: 'all', finishReason: 'stop' });
    expect(decode(start({ type: 'text', text: 'a' }) + DONE).error.code).toBe('truncated');
  });
});

describe('openai-responses', () => {
  const event = (type, fields) => frame({ type: `response.${type}`, ...fields });
  const end = (status, fields = {}) => event(status, { response: { status, ...fields } });
  const message = { type: 'message', content: [{ type: 'output_text', text: 'hi' }] };
  const call = { type: 'function_call', id: 'i1', call_id: 'c1', name: 'f', arguments: '{"a":1}' };
  const added = event('output_item.added', { output_index: 0, item: { ...call, arguments: '' } });
  const output = [message, call];
  const items = output.map((item) => event('output_item.done', { item })).join('');

  test.each([
    ['everywhere', event('output_text.delta', { delta: 'hi' }) + added + items + end('completed', { output })],
    ['only in finished items', items + end('completed', { output: [] })],
    ['only in the last snapshot', end('completed', { output })],
    ['as one JSON object', JSON.stringify({ object: 'response', status: 'completed', output })],
  ])('takes text and calls once when they come %s', (_, body) => {
    expect(decode(body)).toMatchObject({
      text: 'hi',
      toolCalls: [{ id: 'c1', arguments: '{"a":1}' }],
      error: undefined,
    });
  });

  test.each([
    ['ids that rotate', event('function_call_arguments.delta', { output_index: 0, item_id: 'new', delta: '{"a":1}' })],
    ['no index', event('function_call_arguments.delta', { item_id: 'i1', delta: '{"a":1}' })],
    ['only a done event', event('function_call_arguments.done', { output_index: 0, arguments: '{"a":1}' })],
  ])('gathers arguments with %s', (_, body) => {
    expect(decode(added + body + end('completed')).toolCalls).toEqual([{ id: 'c1', name: 'f', arguments: '{"a":1}' }]);
  });

  test('tells incomplete from failed', () => {
    const incomplete = decode(end('incomplete', { incomplete_details: { reason: 'max_output_tokens' } }));
    expect(incomplete).toMatchObject({ finishReason: 'length', rawFinishReason: 'incomplete', error: undefined });
    expect(decode(end('failed', { error: { message: 'lost' } })).error.message).toBe('lost');
    expect(decode(end('cancelled')).error.code).toBe('provider');
  });

  test("takes a custom call for the client's, unless xAI ran it", () => {
    const custom = (call_id) => ({ type: 'custom_tool_call', call_id, name: 'f', input: 'x' });
    const body = ['xs_1', 'c1'].map((id) => event('output_item.done', { item: custom(id) })).join('');
    expect(decode(body + end('completed')).toolCalls).toEqual([{ id: 'c1', name: 'f', arguments: 'x' }]);
  });

  test('does not take source code for an error code', () => {
    expect(
      decode(event('code_interpreter_call_code.done', { code: 'x = 1' }) + end('completed')).error,
    ).toBeUndefined();
  });
});

describe('gemini', () => {
  const chunk = (part, finishReason?) => ({ candidates: [{ content: { parts: [part] }, finishReason }] });

  test('reads on past a finish reason in every chunk, and fails on a bare error after one', () => {
    const body = frame(chunk({ text: 'a' }, 'STOP')) + frame(chunk({ text: 'b' }, 'STOP'));
    expect(decode(body).text).toBe('ab');
    const { error } = decode(body + JSON.stringify({ error: { code: 499, message: 'cancelled }' } }, null, 2));
    expect(error).toMatchObject({ message: 'cancelled }', providerCode: '499', line: 5 });
  });

  test('reads the JSON array that comes without alt=sse, and knows when it is cut', () => {
    const body = JSON.stringify([chunk({ text: 'a' }), chunk({ text: '{b' }, 'STOP')], null, 2);
    expect(decode(body)).toMatchObject({ text: 'a{b', error: undefined });
    expect(decode(body.slice(0, -1)).error.code).toBe('truncated');
  });

  test('finishes a blocked prompt as filtered', () => {
    expect(decode(frame({ promptFeedback: { blockReason: 'OTHER' } })).finishReason).toBe('content_filter');
  });

  test('assembles arguments that stream by JSON path', () => {
    const args = (...partialArgs) => frame(chunk({ functionCall: { partialArgs, willContinue: true } }));
    const body = [
      frame(chunk({ functionCall: { name: 'f', willContinue: true } })),
      args({ jsonPath: '$.a.b[0]', stringValue: 'x' }),
      args({ jsonPath: '$.a.b[0]', stringValue: 'y' }, { jsonPath: '$.__proto__.n', numberValue: 0 }),
      frame(chunk({ functionCall: {} }, 'STOP')),
    ];
    expect(decode(body.join('')).toolCalls[0].arguments).toBe('{"a":{"b":["xy"]},"__proto__":{"n":0}}');
    expect(decode(body[0] + args({ jsonPath: '$.a[999999999]', boolValue: true })).error.code).toBe('malformed');
  });
});

describe('ollama', () => {
  test('reads /api/generate, whole calls, and an error line', () => {
    expect(decode('{"response":"a","done":false}\n{"response":"","done":true}').text).toBe('a');
    const call = '{"message":{"tool_calls":[{"function":{"name":"f","arguments":{"a":1}}}]},"done":true}';
    expect(decode(call).toolCalls).toMatchObject([{ name: 'f', arguments: '{"a":1}' }]);
    expect(decode('{"response":"a","done":false}\n{"error":"out of memory"}\n').error.message).toBe('out of memory');
  });
});

describe('nl2sql', () => {
  const send = (type, msg) => frame({ node: 'n', msg, task: 2 }, type);
  const end = frame({ status: 'done' }, 'end');

  test('keeps a marker inside SQL as SQL', () => {
    expect(
      decode(send('message', '\n##开始执行<n>##\n') + send('dict', "'##执行完成<n>##'") + end).events.slice(0, 2),
    ).toEqual([
      { type: 'node', node: 'n', state: 'start', task: 2 },
      { type: 'text', text: "'##执行完成<n>##'", node: 'n', task: 2 },
    ]);
  });

  test('fails with the name of the node although an end follows', () => {
    expect(decode(send('error', '错误详情') + end).error).toMatchObject({
      code: 'provider',
      message: '错误详情',
      node: 'n',
    });
  });
});

describe('content', () => {
  test('waits for the session id after [DONE], also when there was no text', () => {
    expect(decode(SAMPLES.content.join('')).events.at(-1)).toMatchObject({ type: 'finish', sessionId: 's1' });
    expect(decode(SAMPLES.content.slice(-3).join(''))).toMatchObject({ sessionId: 's1', error: undefined });
  });

  test('lets a model server end by closing, and skips a frame with no content', () => {
    const body = frame({ status: 'thinking' }) + frame({ content: 'a' }) + frame({ other: 1 });
    expect(decode(body, { dialect: 'content' })).toMatchObject({ text: 'a', error: undefined, extras: { length: 2 } });
  });

  test('fails on an error event before the usual tail', () => {
    const body = SAMPLES.content.toSpliced(3, 0, frame({ error: { message: 'cut' } }, 'error')).join('');
    expect(decode(body).error).toMatchObject({ message: 'cut', partial: { text: SAMPLE_TEXT } });
  });
});

describe('plain text', () => {
  test('sse-text keeps spaces, line breaks and what looks like JSON', () => {
    const body = 'data:  a \n\ndata:\ndata:\n\ndata: {}\ndata: {}\n\ndata: [DONE]';
    expect(decode(body, { dialect: 'sse-text' })).toMatchObject({ text: ' a \n{}\n{}[DONE]', error: undefined });
    expect(decode('event: error\ndata: boom\n\n', { dialect: 'sse-text' }).error.message).toBe('boom');
    expect(decode('plain words', { dialect: 'sse-text' }).error.code).toBe('malformed');
  });

  test('text has no framing, and is cut only inside a character', () => {
    const bytes = bytesOf('data: 汉\r\n\r\n字');
    expect(decodeChunks([bytes.subarray(0, 7), bytes.subarray(7)], { dialect: 'text' }).text).toBe(
      'data: 汉\r\n\r\n字',
    );
    expect(decode(bytes.subarray(0, -1), { dialect: 'text' }).error.code).toBe('truncated');
  });

  test('base64 decodes each data, with a character across two of them', () => {
    const encode = (bytes) => frame(btoa(String.fromCharCode(...bytes)));
    const text = bytesOf('汉\n');
    const pieces = encode(text.subarray(0, 1)) + encode(text.subarray(1));
    expect(decode(pieces, { dialect: 'sse-text', base64: true }).text).toBe('汉\n');
    expect(decode(encode(bytesOf('{"content":"汉"}')) + DONE, { base64: true }).text).toBe('汉');
    expect(decode(frame('not base64!'), { base64: true }).error.message).toContain('base64');
  });
});

describe('thinkTags', () => {
  test.each([
    [true, '\n<think>a<b</think>\nc<think>', 'a<b', '\nc<think>'],
    [true, 'see <think>a</think>', '', 'see <think>a</think>'],
    [true, '<think>never closed</thi', 'never closed</thi', ''],
    [true, ' <thi', '', ' <thi'],
    ['open', 'a<</think>b', 'a<', 'b'],
    ['open', '<think>a</think>b', 'a', 'b'],
    [false, '<think>a</think>b', '', '<think>a</think>b'],
  ])('%j splits %j wherever it is cut', (thinkTags, wire, reasoning, text) => {
    const cuts = [...wire].map((_, at) => [wire.slice(0, at), wire.slice(at)]);
    for (const pieces of [[...wire], ...cuts]) {
      expect(decodeChunks([says(...pieces) + STOP], { thinkTags })).toMatchObject({ reasoning, text });
    }
  });

  test('never shows half a tag in a partial answer', () => {
    expect(decode(says('<think>a</th')).error.partial).toMatchObject({ reasoning: 'a', text: '' });
  });
});

test('an answer that Anthropic says to discard is an error', () => {
  const ending = typed({ type: 'message_delta', delta: { stop_reason: 'schema_enforcement_failed' } });
  expect(decode(ending + typed({ type: 'message_stop' })).error.providerCode).toBe('schema_enforcement_failed');
});
