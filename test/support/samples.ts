import { chat, DONE, frame, typed } from './streams.ts';

const call = (piece) => chat({ tool_calls: [{ index: 0, function: { arguments: piece } }] });
const block = (index, delta) => typed({ type: 'content_block_delta', index, delta });
const response = (type, fields) => typed({ type: `response.${type}`, ...fields });
const geminiParts = (parts, candidate = {}, count = 1) =>
  frame({
    candidates: [{ content: { parts }, ...candidate }],
    usageMetadata: { promptTokenCount: 3, candidatesTokenCount: count },
  });
const line = (payload) => `${JSON.stringify(payload)}\n`;
const node = (type, msg) => frame({ node: 'generate_process', msg, task: -1 }, type);
const own = (id, event) => `id: ${id}\n${frame(event)}`;
const TOOL = { type: 'function_call', id: 'fc', call_id: 't1', name: 'run' };

export const SAMPLE_TEXT = 'Hi 你好 "🌊"\n';
const PIECES = ['Hi', ' 你好', ' "🌊"\n'];

/** For each dialect with an ending of its own, the frames of a small stream whose text is `SAMPLE_TEXT`. */
export const SAMPLES = {
  'openai-chat': [
    chat({ role: 'assistant', content: '' }),
    chat({ reasoning_content: 'hm' }),
    chat({ content: '', reasoning: 'm', reasoning_details: [{ type: 'reasoning.text', text: 'm' }] }),
    ...PIECES.map((content, at) => chat({ content }, {}, { usage: { prompt_tokens: 3, completion_tokens: at } })),
    chat({ tool_calls: [{ index: 0, id: 't1', function: { name: 'run', arguments: '' } }] }),
    call('{"a"'),
    call(':1}'),
    chat({}, { finish_reason: 'tool_calls' }),
    DONE,
  ],
  'openai-responses': [
    response('created', { response: { status: 'in_progress' } }),
    response('reasoning_summary_text.delta', { delta: 'hm', sequence_number: 1 }),
    ...PIECES.map((delta, at) => response('output_text.delta', { delta, item_id: 'm', sequence_number: at })),
    response('output_item.added', { output_index: 1, item: TOOL }),
    ...['{"a"', ':1}'].map((delta) => response('function_call_arguments.delta', { output_index: 1, delta })),
    response('output_item.done', { output_index: 1, item: { ...TOOL, arguments: '{"a":1}' } }),
    response('completed', { response: { status: 'completed', usage: { input_tokens: 3, output_tokens: 9 } } }),
  ],
  anthropic: [
    typed({ type: 'message_start', message: { content: [], usage: { input_tokens: 3, output_tokens: 1 } } }),
    block(0, { type: 'thinking_delta', thinking: 'hm' }),
    ...PIECES.map((text) => block(1, { type: 'text_delta', text })),
    typed({ type: 'content_block_start', index: 2, content_block: { type: 'tool_use', id: 't1', name: 'run' } }),
    ...['{"a"', ':1}'].map((partial_json) => block(2, { type: 'input_json_delta', partial_json })),
    typed({ type: 'content_block_stop', index: 2 }),
    typed({ type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 9 } }),
    typed({ type: 'message_stop' }),
  ],
  gemini: [
    geminiParts([{ text: 'hm', thought: true }]),
    ...PIECES.map((text, at) => geminiParts([{ text }], {}, at)),
    geminiParts([{ functionCall: { id: 't1', name: 'run', args: { a: 1 } } }], { finishReason: 'STOP' }),
  ],
  ollama: [
    line({ model: 'm', message: { content: '', thinking: 'hm' }, done: false }),
    ...PIECES.map((content) => line({ model: 'm', message: { content }, done: false })),
    line({ model: 'm', message: { content: '' }, done: true, done_reason: 'stop', eval_count: 9 }),
  ],
  nl2sql: [
    node('message', '\n##开始执行<generate_process>##\n'),
    ...PIECES.map((piece) => node('dict', piece)),
    node('message', '\n##执行完成<generate_process>##\n'),
    frame({ status: 'done', answer: '[Done]' }, 'end'),
  ],
  content: [
    ...PIECES.map((content, at) => frame({ content, create_at: 1798761600 + at })),
    DONE,
    frame({ session_id: 's1' }),
    frame('[END]'),
  ],
  tokenwire: [
    own(1, { type: 'start', runId: 'r1', sessionId: 's1', model: 'm' }),
    ...PIECES.map((text, at) => own(at + 2, { type: 'text', text })),
    own(5, { type: 'finish', finishReason: 'stop', rawFinishReason: 'stop', usage: null, sessionId: 's1' }),
  ],
};
