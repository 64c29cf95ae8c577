import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createSseParser, EventTooLargeError, encodeSse } from '../../src/index.ts';
import { bytesOf, seededRandom, split, splittings } from '../support/streams.ts';

function parse(chunks, options = {}) {
  const seen = [];
  const parser = createSseParser({
    ...options,
    onEvent: ({ type, data, lastEventId }) => seen.push([type, data, lastEventId]),
    onRetry: (ms) => seen.push(ms),
    onComment: (text) => seen.push(text),
  });
  for (const chunk of chunks) parser.feed(chunk);
  return seen;
}

describe('createSseParser', () => {
  test.each([
    ['every line ending', 'data: a\rdata: b\r\ndata: c\n\r\n', [['message', 'a\nb\nc', '']]],
    ['a lone CR that ends the stream', 'data: a\r\r', [['message', 'a', '']]],
    ['one BOM only', '\ufeffdata: a\n\n\ufeffdata: b\n\n', [['message', 'a', '']]],
    ['a BOM inside data', 'data: \ufeffa\n\n', [['message', '\ufeffa', '']]],
    ['one leading space only', 'data:  a \n\n', [['message', ' a ', '']]],
    ['a field with no colon', 'data\ndata\n\n', [['message', '\n', '']]],
    ['a type that lapses with an empty event', 'event: x\n\ndata: a\n\n', [['message', 'a', '']]],
    ['an id with NUL', 'id: 1\n\nid: 2\0\ndata: 汉\nevent: x\n\n', [['x', '汉', '1']]],
    ['retry and comments', 'retry: 5\nretry: 5s\n: hi\n:\n', [5, 'hi', '']],
    ['an unfinished event', 'data: a\n', []],
    ['a field that only starts like data', 'database: a\n\n', []],
  ])('reads %s', (_, text, expected) => {
    for (const chunks of [...splittings(bytesOf(text)), [text], text.split('')])
      expect(parse(chunks)).toEqual(expected);
  });

  test('gives the same events for any split of any input', () => {
    const token = fc.constantFrom(
      'data',
      'event',
      'id',
      ':',
      ' ',
      '\n',
      '\r',
      '\r\n',
      '汉',
      '🌊',
      '\ufeff',
      'x'.repeat(900),
    );
    const property = fc.property(fc.array(token, { maxLength: 80, size: 'max' }), fc.nat(), (tokens, seed) => {
      const text = tokens.join('');
      const random = seededRandom(seed);
      expect(parse(split(bytesOf(text), () => 1 + random(9)))).toEqual(parse([text]));
      expect(parse([bytesOf(text)])).toEqual(parse([text]));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('keeps what it holds when the caller reuses its buffer', () => {
    const seen = [];
    const parser = createSseParser({ onEvent: ({ data }) => seen.push(data) });
    const buffer = bytesOf('data: ab');
    parser.feed(buffer);
    parser.feed(buffer.fill(10));
    expect(seen).toEqual(['ab']);
  });

  test('commits an id only at a blank line, and forgets all on reset', () => {
    const seen = [];
    const parser = createSseParser({ onEvent: (event) => seen.push(event) });
    parser.feed('id: 1\n\nid: 2\ndata: lost\ndata: too');
    expect(parser.lastEventId).toBe('1');
    parser.reset();
    parser.feed('\ufeffdata: a\n\n');
    expect(seen).toEqual([{ type: 'message', data: 'a', lastEventId: '' }]);
  });

  test.each([
    ['line', bytesOf('x'.repeat(1000))],
    ['line of strings', 'x'.repeat(1000)],
    ['event', bytesOf(`data: ${'x'.repeat(993)}\n`)],
  ])('refuses an endless %s at the limit', (_, chunk) => {
    const parser = createSseParser({ maxEventSize: 10_000 });
    for (let count = 0; count < 10; count++) parser.feed(chunk);
    expect(() => parser.feed(chunk)).toThrow(EventTooLargeError);
  });
});

describe('encodeSse', () => {
  test('gives back any text, with CR and CRLF as LF', () => {
    const unit = fc.oneof(
      fc.constantFrom('\r', '\n', ' ', ':', 'data:', '\0', '\ufeff'),
      fc.string({ unit: 'binary' }),
    );
    const property = fc.property(fc.string({ unit }), (data) => {
      const encoded = bytesOf(encodeSse({ type: ' t', id: ' 7', data }));
      expect(parse([encoded])).toEqual([[' t', data.replace(/\r\n?/g, '\n'), ' 7']]);
    });
    fc.assert(property, { seed: 2, numRuns: 500 });
  });

  test('writes every field', () => {
    expect(encodeSse({ type: 't', id: 3, retry: 10, data: '' })).toBe('event: t\nid: 3\nretry: 10\ndata: \n\n');
  });

  test.each([{ type: 'a\nb' }, { type: 'a\rb' }, { id: '1\n' }, { id: '\0' }, { retry: 1.5 }, { data: {} }])(
    'refuses %j',
    (message) => expect(() => encodeSse(message)).toThrow(Object.keys(message)[0]),
  );
});
