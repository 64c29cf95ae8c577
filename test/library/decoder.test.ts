import { describe, expect, test } from 'vitest';
import { createDecoder } from '../../src/index.ts';
import { bytesOf, chat, DONE, decode, decodeChunks, frame, STOP, says, split } from '../support/streams.ts';

describe('errors in band', () => {
  test.each([
    ['an error object', frame({ error: { message: 'boom' } })],
    ['an error string', frame({ error: 'boom' })],
    ['an error event', frame({ message: 'boom' }, 'error')],
    ['an error event in plain text', frame('boom', 'error')],
    ['an event named after its data', 'data: {"message":"boom"}\nevent: error\n\n'],
    ['an error line', 'error: {"code":400,"message":"boom"}\n\n'],
    ['bare JSON', '{"error":{"message":"boom"}}'],
    ['a typed error', frame({ type: 'error', error: { type: 'overloaded_error', message: 'boom' } })],
    ['object: error', frame({ object: 'error', message: 'boom' })],
    ['base_resp', frame({ base_resp: { status_code: 1002, status_msg: 'boom' } })],
    ['error_code', frame({ error_code: 18, error_msg: 'boom' })],
    ['a list of errors', frame({ errors: [{ message: 'boom' }] })],
    ['x_groq.error', chat({}, {}, { x_groq: { error: 'boom' } })],
    ['a lone detail', frame({ detail: 'boom' })],
    ['a type that ends in _error', frame({ type: 'queue_error', message: 'boom' })],
    ['a failing code', frame({ code: 'InvalidParameter', message: 'boom' })],
  ])('finds %s, first or after text', (_, error) => {
    expect(decode(`${error}\n${DONE}`).error).toMatchObject({ code: 'provider', message: 'boom' });
    const { events } = decode(`${says('a')}${error}\n${says('b')}${STOP}`);
    const line = error.startsWith('event:') ? 4 : 3;
    expect(events).toMatchObject([{ text: 'a' }, { error: { message: 'boom', line, partial: { text: 'a' } } }]);
  });

  test.each([5951, '5951'])('replaces the text on code %j', (code) => {
    expect(decode(says('a') + frame({ error: { code, message: '额度用完' } })).events.slice(1)).toMatchObject([
      { type: 'replace', text: '额度用完' },
      { error: { code: 'quota_exhausted', providerCode: '5951', partial: { text: '额度用完' } } },
    ]);
  });

  test('knows which errors are worth a retry', () => {
    const errorOf = (type) => decode(frame({ error: { type, message: 'x' } })).error;
    expect([errorOf('overloaded_error').retryable, errorOf('invalid_request_error').retryable]).toEqual([true, false]);
  });
});

describe('a JSON reply with a code', () => {
  const reply = (fields) => decode(JSON.stringify(fields));
  const choices = [{ message: { content: 'hi' } }];

  test.each([{ code: 200 }, { code: '200' }, { code: 0 }, { resCode: '0' }, { resCode: 200 }])(
    '%j succeeds',
    (code) => {
      for (const content of [{ data: 'hi' }, { data: { choices } }, { choices }]) {
        expect(reply({ ...code, ...content })).toMatchObject({ text: 'hi', error: undefined });
      }
      expect(reply({ ...code, data: { rows: 1 } })).toMatchObject({
        extras: [['data', { rows: 1 }]],
        error: undefined,
      });
    },
  );

  test.each(['UNAUTHORIZED', 5020, '5020', 5001, '5001'])('%j asks for a login', (code) => {
    for (const fields of [{ code }, { resCode: code }, { code: 200, resCode: code }, { error: { code } }]) {
      expect(reply(fields).error).toMatchObject({ code: 'unauthorized', status: 401 });
    }
  });

  test('any other fails', () => {
    expect(reply({ resCode: 500, msg: '失败' }).error).toMatchObject({ message: '失败', providerCode: '500' });
    expect(reply({ detail: '服务器繁忙' }).error.message).toBe('服务器繁忙');
  });
});

describe('framing', () => {
  test('keeps true multi-line data whole', () => {
    const pretty = JSON.stringify({ choices: [{ delta: { content: 'a' } }, { index: 1 }] }, null, 1);
    expect(decode(`${pretty.replace(/^/gm, 'data: ')}\n\n${DONE}`).text).toBe('a');
  });

  test('gives an event name to the right payload when blank lines are gone', () => {
    const { error } = decode((says('a') + frame({ message: 'boom' }, 'error')).replaceAll('\n\n', '\n'));
    expect(error).toMatchObject({ message: 'boom', partial: { text: 'a' } });
  });

  test('skips keep-alives and unknown fields', () => {
    const noise = ': wait\n\ndata:\n\ndata: null\n\nevent: ping\ndata: 12:00\n\nretry: 5\nmeta: {"a":1}\n\n';
    const body = noise + says('a') + noise + says('b') + frame({ type: 'heartbeat' }) + STOP;
    for (const saved of [body, body.replaceAll('\n\n', '\n')]) {
      expect(decode(saved).events).toMatchObject([{ text: 'a' }, { text: 'b' }, { type: 'finish' }]);
    }
  });

  test.each([
    ['<!DOCTYPE html>\n<p>Sign in</p>', 'HTML'],
    [new Uint8Array([0x1f, 0x8b, 8, 0, 10]), 'gzip'],
    [new Uint8Array([0xff, 0xfe, 100, 0, 97, 0, 116, 0]), 'UTF-16'],
    [JSON.stringify(says('a')), 'unescape'],
    ['Just some words.', 'dialect "text"'],
    [frame('words'), 'sse-text'],
    [frame({ token: 'a', secret: 'b' }), 'the fields token, secret'],
    [`12:00:01 ${says('a')}`, 'does not start with "data:"'],
    [`${says('a')}tent":"lost"}}]}\n\n${STOP}`, 'does not start with "data:"'],
    [`${says('a')}data: {"choices":[\n\n${STOP}`, 'not valid JSON'],
    [`event: ping\n\ndata: {"choices":[\n\n${STOP}`, 'not valid JSON'],
  ])('names what is wrong with %j', (body, cause) => {
    expect(decode(body).error).toMatchObject({ code: 'malformed', message: expect.stringContaining(cause) });
  });

  test('takes an empty body for a cut one', () => {
    expect(decode('').error.code).toBe('truncated');
  });
});

describe('limits', () => {
  test('reads a 10 MB event in 1 KB reads', () => {
    const chunks = split(bytesOf(says('a').repeat(100) + says('x\n'.repeat(3_400_000)) + STOP), () => 1024);
    expect(decodeChunks(chunks).text.length).toBe(6_800_100);
  });

  test('stops an endless line at 16 MiB', () => {
    let error;
    const decoder = createDecoder({ onEvent: (event) => ({ error } = event) });
    const mebibyte = new Uint8Array(2 ** 20).fill(120);
    let fed = 0;
    for (; error === undefined && fed < 20; fed++) decoder.feed(mebibyte);
    expect([error.code, fed]).toEqual(['too_large', 17]);
  });

  test.each([
    ['bare JSON', `{\n${'"a": 1,\n'.repeat(200)}`, { maxEventSize: 1000 }],
    ['an answer', says('abc', 'def'), { maxAnswerSize: 5 }],
    [
      'nesting',
      chat({ tool_calls: [{ function: { arguments: 0 } }] }).replace(
        ':0}}',
        `:${'['.repeat(9000)}${']'.repeat(9000)}}}`,
      ),
      {},
    ],
  ])('limits %s', (_, body, options) => {
    expect(decode(body, options).error.code).toBe('too_large');
  });

  test.each([{ dialect: 'openai' }, { thinkTags: 'yes' }, { maxEventSize: 0 }, { base64: true, dialect: 'text' }])(
    'refuses the options %j',
    (options) => expect(() => createDecoder(options)).toThrow(Object.keys(options)[0]),
  );
});

test('brackets inside a string do not count as parts of the payload', () => {
  const text = '\\"[{'.repeat(600_000);
  expect(decodeChunks([says(text) + STOP]).text).toBe(text);
});
