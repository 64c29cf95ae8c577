import { describe, expect, test } from 'vitest';
import { callModel } from '../../src/nl2sql/service/model-call.ts';
import { SAMPLE_TEXT, SAMPLES } from '../support/samples.ts';
import { chat, DONE, decode, says } from '../support/streams.ts';

const incomplete = (reason) => [
  '"status":"completed"',
  `"status":"incomplete","incomplete_details":{"reason":"${reason}"}`,
];

test.each([
  ['openai-chat', 'aborted', ['"tool_calls"}', '"aborted"}']],
  [
    'openai-chat',
    'MALFORMED_FUNCTION_CALL',
    ['"tool_calls"}', '"stop","native_finish_reason":"MALFORMED_FUNCTION_CALL"}'],
  ],
  ['openai-chat', 'some_new_timeout', ['"tool_calls"}', '"some_new_timeout"}']],
  ...['pause_turn', 'server_timeout', 'compaction', 'schema_enforcement_failed'].map((word) => [
    'anthropic',
    word,
    ['"tool_use"}', `"${word}"}`],
  ]),
  ...['MALFORMED_RESPONSE', 'MISSING_THOUGHT_SIGNATURE', 'MODEL_ARMOR', 'OTHER', 'LANGUAGE'].map((word) => [
    'gemini',
    word,
    ['STOP', word],
  ]),
  ...['reasoning_deadline_exceeded', 'max_messages', 'steered', 'unheard_of'].map((word) => [
    'openai-responses',
    word,
    incomplete(word),
  ]),
  ...['failed', 'budget_exceeded', 'requires_continuation'].map((word) => [
    'gemini-interactions',
    word,
    ['requires_action', word],
  ]),
  ['cohere', 'TIMEOUT', ['TOOL_CALL', 'TIMEOUT']],
  ['ollama', 'error', ['"stop"', '"error"']],
])('%s fails an answer that ends with %s', (dialect, providerCode, [whole, cut]) => {
  const { error } = decode(SAMPLES[dialect].join('').replace(whole, cut));
  expect(error).toMatchObject({ code: 'provider', providerCode, partial: { text: SAMPLE_TEXT } });
});

test('only an ending that may pass is retryable', () => {
  const endWith = (finish_reason) => decode(says('a') + chat({}, { finish_reason }) + DONE).error.retryable;
  expect([endWith('aborted'), endWith('pause_turn')]).toEqual([true, false]);
});

describe('NL2SQL', () => {
  const ask = (...events) =>
    callModel(
      async (_, emit) => {
        for (const event of [{ type: 'text', text: 'SELECT 1' }, ...events]) emit(event);
      },
      {},
      new AbortController().signal,
      () => undefined,
    );
  const finish = (finishReason, rawFinishReason) => ({ type: 'finish', finishReason, rawFinishReason, usage: null });

  test('takes only an answer that is known to be whole', async () => {
    expect((await ask(finish('stop', 'stop'))).text).toBe('SELECT 1');
    await expect(ask(finish('other', 'unheard_of'))).rejects.toThrow('"unheard_of"');
    await expect(ask({ type: 'replace', text: 'Blocked' }, finish('stop', 'stop'))).rejects.toThrow('took back');
  });
});
