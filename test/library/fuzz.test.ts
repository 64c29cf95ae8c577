import { describe, expect, test, vi } from 'vitest';
import { StreamDecoder } from '../../src/decode/decoder.ts';
import { ShapeCaches } from '../../src/decode/fast-path/cache.ts';
import { Interpreter } from '../../src/decode/interpreter.ts';
import { DIALECT_NAMES } from '../../src/decode/registry.ts';
import { createSseParser } from '../../src/index.ts';
import { SAMPLES } from '../support/samples.ts';
import { bytesOf, chat, comparable, decodeChunks, STOP, says, seededRandom, split } from '../support/streams.ts';

// biome-ignore format: a table
const VALUES = [
  '""', '"x"', '"a much longer piece of text"', '"\\""', '"\\\\"', '"\\n"', '"\\u4e2d"', '"\\ud83c"', '"\\udf0a"', '"\\x"',
  '"\\u12"', '"\t"', '"\u2028"', '"<think>"', '"</think>"', '"a","content":"b"', '"a","error":"boom"', '"error"', '"stop"',
  '0', '1', '-1', '01', '1.', '1e3', '1e999', 'null', 'true', '[]', '[null]', '{}', '{"toString":0}',
];
const SCRAPS = [
  '\n',
  '\r',
  '\n\n',
  ' ',
  '"',
  '\\',
  '{',
  '}',
  '[',
  ']',
  ',',
  '\0',
  'data: ',
  'event: error\n',
  'id: 9\n',
];

function mutate(text, random) {
  const pick = (items) => items[random(items.length)];
  const at = random(text.length);
  const values = [...text.matchAll(/(?<=:)(?:"(?:[^"\\]|\\.)*"|-?\d+|null|false)/g)];
  const value = pick(values);
  const kind = random(10);
  if (kind < 7 && value) return text.slice(0, value.index) + pick(VALUES) + text.slice(value.index + value[0].length);
  if (kind < 9) return text.slice(0, at) + pick(SCRAPS) + text.slice(at);
  return text.slice(0, at) + text.slice(at + 1 + random(3));
}

/** A sample with each frame repeated, and some of the copies changed. */
function variation(frames, random) {
  const copies = frames.flatMap((frame, at) => Array(at < frames.length - 3 ? 1 + random(4) : 1).fill(frame));
  return bytesOf(copies.map((frame) => (random(8) === 0 ? mutate(frame, random) : frame)).join(''));
}

function eventsOf(chunks, caches, options = {}) {
  const events = [];
  const onEvent = (event) => events.push({ ...event, sseId: decoder.lastEventId });
  const decoder = new StreamDecoder({ ...options, onEvent }, { caches });
  for (const chunk of chunks) decoder.feed(chunk);
  decoder.end();
  return events;
}

function sseEventsOf(chunks) {
  const events = [];
  const parser = createSseParser({ onEvent: (event) => events.push(event) });
  for (const chunk of chunks) parser.feed(chunk);
  return events;
}

function primed(frames) {
  const caches = new ShapeCaches();
  for (let round = 0; round < 150; round++) eventsOf(frames, caches);
  return caches;
}

/** How many payloads took the ordinary path while `run` ran. */
function countParses(run) {
  const spy = vi.spyOn(Interpreter.prototype, 'read');
  run();
  const count = spy.mock.calls.length;
  spy.mockRestore();
  return count;
}

describe('the fast path', () => {
  test.each(Object.entries(SAMPLES))('never changes a result in %s', (_, frames) => {
    const caches = primed(frames);
    const random = seededRandom(7);
    const parses = { fast: 0, ordinary: 0 };
    for (let round = 0; round < 1200; round++) {
      const chunks = split(variation(frames, random), () => 1 + random(1500));
      const options = { thinkTags: [true, false, 'open'][random(3)] };
      let fast;
      let ordinary;
      parses.fast += countParses(() => (fast = eventsOf(chunks, caches, options)));
      parses.ordinary += countParses(() => (ordinary = eventsOf(chunks, null, options)));
      expect(comparable(fast)).toBe(comparable(ordinary));
    }
    expect(parses.fast).toBeLessThan(parses.ordinary * 0.85);
  });

  test.each([
    ['text', says('a')],
    ['spaced JSON with CRLF', 'data: {"choices": [{"delta": {"content": "a"}}]}\r\n\r\n'],
    ['tool arguments', chat({ tool_calls: [{ index: 0, function: { arguments: 'a' } }] })],
    ['a list of parts', chat({ content: [{ type: 'thinking', thinking: [{ text: 'a' }] }] })],
  ])('learns %s within one long stream', (_, frame) => {
    expect(countParses(() => eventsOf([frame.repeat(1000) + STOP], new ShapeCaches()))).toBeLessThan(120);
  });

  test.each(['gemini-interactions', 'cohere', 'dashscope', 'dify', 'coze'])('reads a long %s stream', (dialect) => {
    const frames = SAMPLES[dialect];
    const body = frames.slice(0, 2).join('') + frames[2].repeat(1000);
    expect(countParses(() => eventsOf([body], new ShapeCaches()))).toBeLessThan(120);
  });

  test('leaves a payload with very many holes to the ordinary path', () => {
    const body = chat({ content: 'a' }, { token_ids: Array(1900).fill(1) }).repeat(100) + STOP;
    expect(eventsOf([body], new ShapeCaches()).at(-1).type).toBe('finish');
  });

  test('lets a listener feed another decoder', () => {
    const body = chat({ reasoning: 'r', content: 't' }).repeat(200);
    const inner = new StreamDecoder({});
    const outer = new StreamDecoder({ onEvent: () => inner.feed(chat({ reasoning: 'x', content: 'y' })) });
    outer.feed(body);
    expect([outer.answer().text, inner.answer().text]).toEqual(['t'.repeat(200), 'y'.repeat(400)]);
  });
});

describe('any input', () => {
  const frames = Object.values(SAMPLES).flat();

  test.each(DIALECT_NAMES)('ends a %s stream exactly once, and throws nothing', (dialect) => {
    const random = seededRandom(11);
    let sseEvents = 0;
    for (let round = 0; round < 500; round++) {
      const mixed = Array.from({ length: random(12) }, () => mutate(frames[random(frames.length)], random));
      const bytes = variation(random(2) ? mixed : (SAMPLES[dialect] ?? mixed), random);
      for (let flips = random(3); flips > 1; flips--) bytes[random(bytes.length)] = random(256);
      const chunks = split(bytes, () => 1 + random(200));
      const { events } = decodeChunks(chunks, { dialect, base64: dialect !== 'text' && random(10) === 0 });
      const endings = events.filter(({ type }) => type === 'finish' || type === 'error');
      expect(endings).toEqual([events.at(-1)]);

      const parsed = sseEventsOf(chunks);
      expect(JSON.stringify(parsed)).toBe(JSON.stringify(sseEventsOf([bytes])));
      sseEvents += parsed.length;
    }
    expect(sseEvents).toBeGreaterThan(500);
  });
});
