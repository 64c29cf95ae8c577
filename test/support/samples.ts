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
const dify = (event, fields) => frame({ event, task_id: 'k', message_id: 'm', conversation_id: 's1', ...fields });
const coze = (event, fields) => frame({ id: 'm', conversation_id: 's1', ...fields }, `conversation.${event}`);
const cohere = (type, message) => typed({ type, index: 0, delta: { message } });
const step = (type, fields) => frame({ event_type: type, ...fields }, type);
export const dashscope = (message, reason = 'null') =>
  `id:1\nevent:result\n:HTTP_STATUS/200\n${frame({
    output: { choices: [{ message, finish_reason: reason }] },
    usage: { input_tokens: 3, output_tokens: 9 },
  })}`;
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
  'gemini-interactions': [
    step('interaction.created', { interaction: { id: 's1', status: 'in_progress' } }),
    step('step.delta', { index: 0, delta: { type: 'thought_summary', content: { type: 'text', text: 'hm' } } }),
    ...PIECES.map((text, at) => step('step.delta', { index: 1, event_id: `e${at}`, delta: { type: 'text', text } })),
    step('step.start', { index: 2, step: { type: 'function_call', id: 't1', name: 'run', arguments: {} } }),
    ...['{"a"', ':1}'].map((piece) =>
      step('step.delta', { index: 2, delta: { type: 'arguments_delta', arguments: piece } }),
    ),
    step('step.stop', { index: 2 }),
    step('interaction.completed', {
      interaction: { status: 'requires_action', usage: { total_input_tokens: 3, total_output_tokens: 9 } },
    }),
  ],
  cohere: [
    cohere('message-start', { role: 'assistant', content: [], tool_plan: '', tool_calls: [], citations: [] }),
    cohere('tool-plan-delta', { tool_plan: 'hm' }),
    ...PIECES.map((text) => cohere('content-delta', { content: { text } })),
    cohere('tool-call-start', { tool_calls: { id: 't1', function: { name: 'run', arguments: '' } } }),
    ...['{"a"', ':1}'].map((piece) => cohere('tool-call-delta', { tool_calls: { function: { arguments: piece } } })),
    typed({ type: 'tool-call-end', index: 0 }),
    typed({
      type: 'message-end',
      delta: { finish_reason: 'TOOL_CALL', usage: { tokens: { input_tokens: 3, output_tokens: 9 } } },
    }),
  ],
  dashscope: [
    dashscope({ content: '', reasoning_content: 'hm' }),
    ...PIECES.map((content) => dashscope({ content })),
    dashscope({ tool_calls: [{ index: 0, id: 't1', function: { name: 'run', arguments: '{"a"' } }] }),
    dashscope({ tool_calls: [{ index: 0, id: '', function: { arguments: ':1}' } }] }),
    dashscope({ content: '' }, 'tool_calls'),
  ],
  dify: [
    dify('reasoning_chunk', { data: { reasoning: 'hm', is_final: false } }),
    ...PIECES.map((answer) => dify('agent_message', { answer })),
    dify('agent_thought', { thought: SAMPLE_TEXT }),
    dify('message', { answer: SAMPLE_TEXT }),
    dify('message_end', { metadata: { usage: { prompt_tokens: 3, completion_tokens: 9 } } }),
  ],
  coze: [
    coze('chat.created', { status: 'created', last_error: { code: 0, msg: '' } }),
    coze('message.delta', { type: 'answer', content: '', reasoning_content: 'hm' }),
    ...PIECES.map((content) => coze('message.delta', { type: 'answer', content_type: 'text', content })),
    coze('message.completed', { type: 'answer', content: SAMPLE_TEXT, reasoning_content: 'hm' }),
    coze('message.completed', { type: 'follow_up', content: 'More?' }),
    coze('chat.completed', { status: 'completed', usage: { input_count: 3, output_count: 9 } }),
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
