import { describe, expect, test } from 'vitest';
import { dashscope, SAMPLES } from '../support/samples.ts';
import { decode, frame, typed } from '../support/streams.ts';

const USAGE = { inputTokens: 3, outputTokens: 9 };
const CALLS = [{ id: 't1', name: 'run', arguments: '{"a":1}' }];

test.each([
  ['gemini-interactions', { toolCalls: CALLS, finishReason: 'tool_calls', sessionId: 's1' }],
  ['cohere', { toolCalls: CALLS, finishReason: 'tool_calls' }],
  ['dashscope', { toolCalls: CALLS, finishReason: 'tool_calls' }],
  ['dify', { toolCalls: [], sessionId: 's1' }],
  ['coze', { toolCalls: [], sessionId: 's1' }],
])('%s gives reasoning, usage and the rest', (dialect, rest) => {
  expect(decode(SAMPLES[dialect].join(''))).toMatchObject({ dialect, reasoning: 'hm', usage: USAGE, ...rest });
});

test.each([
  ['cohere', { finish_reason: 'COMPLETE', message: { role: 'assistant', content: [{ type: 'text', text: 'A' }] } }],
  [
    'gemini-interactions',
    { status: 'completed', steps: [{ type: 'model_output', content: [{ type: 'text', text: 'A' }] }] },
  ],
  ['dashscope', { output: { text: 'A', finish_reason: 'stop' } }],
  ['dify', { event: 'message', mode: 'chat', answer: 'A', metadata: {} }],
  ['dify', { workflow_run_id: 'w', data: { status: 'succeeded', outputs: { result: 'A' } } }],
])('%s reads a whole reply', (dialect, reply) => {
  expect(decode(JSON.stringify(reply))).toMatchObject({ dialect, text: 'A', error: undefined });
});

test.each([
  ['cohere', typed({ type: 'message-end', delta: { finish_reason: 'ERROR', error: 'boom' } })],
  ['gemini-interactions', frame({ event_type: 'error', error: { code: 'x', message: 'boom' } })],
  ['dashscope', frame({ code: 'Throttling', message: 'boom', request_id: 'r' }, 'error')],
  ['dify', frame({ event: 'error', status: 400, code: 'invalid_param', message: 'boom' })],
  ['dify', frame({ event: 'workflow_finished', data: { status: 'failed', error: 'boom' } })],
  ['coze', frame({ status: 'failed', last_error: { code: 4011, msg: 'boom' } }, 'conversation.chat.failed')],
])('%s reports an error in mid-stream', (dialect, failure) => {
  const { error } = decode(SAMPLES[dialect].slice(0, 3).join('') + failure);
  expect(error).toMatchObject({ code: 'provider', message: 'boom' });
});

describe('dify', () => {
  const event = (name, fields = {}) => frame({ event: name, task_id: 'k', message_id: 'm', ...fields });
  const begun = `event: ping\n\n${event('workflow_started')}${event('message', { answer: 'A' })}`;
  const ended = event('message_end', { metadata: { usage: { prompt_tokens: 3, completion_tokens: 9 } } });
  const finished = (status) => event('workflow_finished', { data: { status } });

  test('waits for both endings of a chat flow, in either order', () => {
    for (const tail of [ended + finished('succeeded'), finished('partial-succeeded') + ended]) {
      expect(decode(begun + tail)).toMatchObject({ text: 'A', usage: USAGE, error: undefined });
    }
    expect(decode(begun + ended + finished('stopped')).error.providerCode).toBe('stopped');
    expect(decode(begun + event('workflow_paused')).error).toMatchObject({ providerCode: 'paused', retryable: false });
  });

  test("passes on a node's progress without its prompt", () => {
    const node = event('node_finished', { data: { title: 'LLM', process_data: { prompts: ['secret'] } } });
    expect(decode(node + ended).extras[0]).toEqual(['node_finished', { title: 'LLM' }]);
  });

  test('replaces an answer that moderation withdrew', () => {
    expect(decode(begun + event('message_replace', { answer: 'No' }) + ended).text).toBe('No');
  });
});

describe('coze', () => {
  test('reads a message that came in no deltas, and calls that the client must run', () => {
    const tool_calls = [{ id: 't1', function: { name: 'run', arguments: '{"a":1}' } }];
    const body =
      frame({ type: 'answer', content: 'A' }, 'conversation.message.completed') +
      frame({ required_action: { submit_tool_outputs: { tool_calls } } }, 'conversation.chat.requires_action');
    expect(decode(body)).toMatchObject({ text: 'A', toolCalls: CALLS, finishReason: 'tool_calls' });
  });
});

describe('dashscope', () => {
  const body = (...pieces) =>
    pieces.map((content) => dashscope({ content })).join('') + dashscope({ content: '' }, 'stop');

  test('refuses snapshots unless the caller has said what they are', () => {
    const snapshots = body('It', 'It is', 'It is 12');
    expect(decode(snapshots).error.message).toMatch(/incremental_output/);
    expect(decode(body('Hi', 'Hi there')).error.message).toMatch(/incremental_output/);
    expect(decode(snapshots, { cumulative: true }).text).toBe('It is 12');
    expect(decode(snapshots, { cumulative: false }).text).toBe('ItIt isIt is 12');
  });

  test('keeps pieces that repeat by chance, and reads lists of parts', () => {
    expect(decode(body('哈', '哈', '哈哈', [{ text: '!' }])).text).toBe('哈哈哈哈!');
  });
});
