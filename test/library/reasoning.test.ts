import { describe, expect, test } from 'vitest';
import { chat, decode, decodeChunks, STOP, says, typed } from '../support/streams.ts';

describe('markers', () => {
  test.each([
    '<thought>R</thought>A',
    '<reasoning>R</reasoning><reasoning></reasoning>A',
    '<seed:think>R</seed:think>A',
    '<mm:think>R</mm:think>A',
    '<ifm|think_fast>R</ifm|think>A',
    '[THINK]R[/THINK]A',
    '◁think▷R◁/think▷A',
    '<|channel>thought\nR<channel|>A',
    '<|START_THINKING|>R<|END_THINKING|><|START_TEXT|>A<|END_TEXT|>',
    '<|channel|>analysis<|message|>R<|end|><|start|>assistant<|channel|>final<|message|>A<|return|>',
    '<|start|>assistant<|channel|>commentary<|message|>R<|channel|>final<|message|>A',
    '<|open|>think<|sep|>R<|close|>think<|sep|><|open|>response<|sep|>A<|close|>response<|sep|><|close|>message<|sep|>',
    ' to=self<|message|>R<|eom|><|start|>assistant to=user<|message|>A<|eot|>',
    '<|message_model|><|content_thinking|>R<|end_message|><|message_model|><|content_text|>A<|end_message|>',
  ])('are split from %j, wherever it is cut', (wire) => {
    const cuts = Array.from(wire, (_, at) => [wire.slice(0, at), wire.slice(at)]);
    for (const pieces of [[...wire], ...cuts]) {
      expect(decodeChunks([says(...pieces) + STOP])).toMatchObject({ reasoning: 'R', text: 'A' });
    }
    expect(decode(says(wire) + STOP, { thinkTags: false }).text).toBe(wire);
  });

  test.each([
    '[1, 2]',
    '[TH',
    '<thoughtful>',
    ' to be',
    'Write <thought>x</thought>',
    '<|channel|>commentary to=f<|message|>{}',
  ])('are not found in %j', (text) => expect(decode(says(...text) + STOP)).toMatchObject({ text, reasoning: '' }));

  test.each([
    ['<think>R</think>', true],
    ['R</think>', 'open'],
  ])('leave a tag that the prompt asked for in the answer after %j', (thought, thinkTags) => {
    const text = '\n<reasoning>why</reasoning><answer>4</answer>';
    expect(decode(says(...(thought + text)) + STOP, { thinkTags })).toMatchObject({ reasoning: 'R', text });
  });

  test("end an open block with any model's closing marker, and drop a stray one", () => {
    expect(decode(says('R<|END_THINKING|>A') + STOP, { thinkTags: 'open' })).toMatchObject({
      reasoning: 'R',
      text: 'A',
    });
    expect(decode(says('</mm:think>A') + STOP).text).toBe('A');
  });

  test("follow Google's flag, with or without tags, also after text", () => {
    const thought = (content) => chat({ content, extra_content: { google: { thought: true } } });
    const body = thought('R') + says('A') + thought('<thought>S') + says('</thought>B') + STOP;
    expect(decode(body)).toMatchObject({ reasoning: 'RS', text: 'AB' });
  });
});

describe('reasoning that comes in two ways', () => {
  const field = (reasoning_content, content?) => chat({ reasoning_content, content });
  const LONG = Array.from({ length: 200 }, (_, at) => `step ${at} `);

  test.each([
    ['side by side', field('a', '<think>\na') + field('b', 'b') + says('</think>A'), 'ab'],
    [
      'at length',
      says('<think>') + LONG.map((piece) => field(piece, piece)).join('') + says('</think>A'),
      LONG.join(''),
    ],
    ['field first', field('ab') + says('<think>ab</think>A'), 'ab'],
    ['field last', says('<think>ab</think>A') + field('ab'), 'ab'],
    ['with only its start in the field', field('a') + says('<think>ab</think>A'), 'ab'],
    ['and differs', field('ab') + says('<think>cd</think>A'), 'abcd'],
  ])('%s is given once', (_, body, reasoning) => {
    expect(decode(body + STOP)).toMatchObject({ reasoning, text: 'A' });
  });

  test('as a summary and as text is given once', () => {
    const body = ['reasoning_text', 'reasoning_summary_text'].map((name) =>
      typed({ type: `response.${name}.delta`, delta: 'ab' }),
    );
    expect(decode(body.join('') + typed({ type: 'response.completed' })).reasoning).toBe('ab');
  });
});

describe("Responses' commentary", () => {
  const item = (phase, text) => ({ type: 'message', phase, content: [{ type: 'output_text', text }] });
  const message = (output_index, phase, piece, count) =>
    typed({ type: 'response.output_item.added', output_index, item: item(phase, '') }) +
    typed({ type: 'response.output_text.delta', delta: piece }).repeat(count) +
    typed({ type: 'response.output_item.done', output_index, item: item(phase, piece.repeat(count)) });

  test('is reasoning, also once the fast path knows its deltas', () => {
    const body =
      message(0, 'final_answer', 'A', 200) + message(1, 'commentary', 'R', 200) + message(2, 'final_answer', 'B', 9);
    const { text, reasoning, extras } = decodeChunks([body + typed({ type: 'response.completed' })]);
    expect([text, reasoning]).toEqual(['A'.repeat(200) + 'B'.repeat(9), 'R'.repeat(200)]);
    expect(extras).toEqual([['item', item('commentary', 'R'.repeat(200))]]);
  });

  test('is told apart in a whole response', () => {
    const whole = { object: 'response', output: [item('commentary', 'R'), item('final_answer', 'A')] };
    expect(decode(JSON.stringify(whole))).toMatchObject({ reasoning: 'R', text: 'A' });
  });
});

test('signed thinking blocks and moderation results are extras', () => {
  const blocks = [{ type: 'thinking', thinking: '', signature: 's' }];
  const moderation = { output: { flagged: false } };
  const body = chat({ thinking_blocks: blocks }) + chat({}, {}, { choices: [], moderation }) + STOP;
  expect(Object.fromEntries(decode(body).extras)).toEqual({ thinking_blocks: blocks, moderation });
});
