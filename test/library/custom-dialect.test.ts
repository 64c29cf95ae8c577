import { describe, expect, test } from 'vitest';
import { createDecoder } from '../../src/index.ts';
import * as slim from '../../src/slim.ts';
import { SAMPLE_TEXT, SAMPLES } from '../support/samples.ts';
import { DONE, decode, frame, respond } from '../support/streams.ts';

const acme = {
  name: 'acme',
  read(payload, out) {
    out.reasoning(payload.thought);
    out.text(payload.token);
    if (payload.call) out.toolCall(payload.call);
    if (payload.used) out.usage(...payload.used);
    if (payload.problem) out.fail(payload.problem, 7);
    if (payload.over) out.finish(payload.over);
  },
};
const read = (payloads, overrides = {}, tail = '') =>
  decode(payloads.map((payload) => frame(payload)).join('') + tail, { dialect: { ...acme, ...overrides } });

describe('a custom dialect', () => {
  test('gets all that a built-in one does', () => {
    const calls = [
      { call: { index: 0, id: 't', name: 'f', arguments: '{"a"' } },
      { call: { index: 0, arguments: ':1}' } },
    ];
    expect(
      read([{ token: '<think>R</think>A' }, { token: 1 }, ...calls, { used: [3, 9], over: 'stop' }]),
    ).toMatchObject({
      dialect: 'acme',
      reasoning: 'R',
      text: 'A1',
      toolCalls: [{ id: 't', name: 'f', arguments: '{"a":1}' }],
      usage: { inputTokens: 3, outputTokens: 9 },
      finishReason: 'tool_calls',
    });
  });

  test.each([
    [undefined, '', 'truncated'],
    [undefined, DONE, 'truncated'],
    ['marker', '', 'truncated'],
    ['marker', DONE, undefined],
    ['close', '', undefined],
  ])('with endsAt %s and the tail %j ends in the error %s', (endsAt, tail, code) => {
    expect(read([{ token: 'A' }], { endsAt }, tail).error?.code).toBe(code);
  });

  test('does not take a stream in another format for an empty answer', () => {
    expect(read([{ other: 'A' }], { endsAt: 'close' }).error.code).toBe('truncated');
  });

  test('reports its own errors and the usual ones, unless it finds them all itself', () => {
    expect(read([{ problem: 'boom' }]).error).toMatchObject({ message: 'boom', providerCode: '7' });
    expect(read([{ error: { message: 'boom' } }]).error.message).toBe('boom');
    expect(read([{ code: 1, token: 'A', over: 'stop' }], { findsErrors: true })).toMatchObject({
      text: 'A',
      error: undefined,
    });
  });

  test('fails the stream when it throws, writes an object or is async', () => {
    expect(read([{ token: { text: 'A' } }]).error.message).toMatch(/"acme" could not read.*must be a string/);
    expect(read([{}], { read: async () => {} }).error.message).toMatch(/must not be async/);
  });

  test('keeps a state for each stream', () => {
    const counting = (_, out) => out.text((out.state.count = (out.state.count ?? 0) + 1));
    expect(read([{}, {}], { read: counting, endsAt: 'close' }).text).toBe('12');
  });

  test('is checked at once', () => {
    expect(() => createDecoder({ dialect: { name: 'acme' } })).toThrow(/needs a name and a read function/);
  });
});

describe('tokenwire/slim', () => {
  test.each(Object.keys(SAMPLES))('exports %s', async (name) => {
    const dialect = Object.values(slim).find((value) => value.name === name);
    const stream = slim.fetchStream('http://127.0.0.1/', { dialect, fetch: async () => respond(SAMPLES[name]) });
    expect((await stream.answer()).text).toBe(SAMPLE_TEXT);
  });

  test('refuses a name, and a stream in another dialect', async () => {
    expect(() => slim.createDecoder({ dialect: 'openai-chat' })).toThrow(/import/);
    await expect(slim.readStream(SAMPLES.anthropic, { dialect: slim.openaiChat }).answer()).rejects.toThrow(
      /No payload/,
    );
  });
});
