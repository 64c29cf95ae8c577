import { existsSync, readdirSync, readFileSync } from 'node:fs';

const RECORDINGS = new URL('../../../shared/corpus/recordings/', import.meta.url);
const utf8 = new TextEncoder();

/** An input is `{name, dialect, events, text, reads: {event, bulk}}`, where `text` is the answer it must give. */
export function input(name, dialect, body, text) {
  const frames = body.split(dialect === 'ollama' ? /(?<=\n)/ : /(?<=\n\r?\n)/);
  const bytes = utf8.encode(body);
  const bulk = [];
  for (let start = 0; start < bytes.length; start += 16_384) bulk.push(bytes.slice(start, start + 16_384));
  const reads = { event: frames.map((frame) => utf8.encode(frame)), bulk };
  return { name, dialect, text, events: frames.filter((frame) => frame.includes('{')).length, reads };
}

/** The recordings that end well, if the corpus is beside the checkout. */
export function recordings() {
  if (!existsSync(RECORDINGS)) return [];
  return readdirSync(RECORDINGS, { recursive: true })
    .filter((path) => /\.(?:sse|ndjson)$/.test(path))
    .sort()
    .flatMap((path) => {
      const expected = JSON.parse(readFileSync(new URL(path.replace(/\.\w+$/, '.expected.json'), RECORDINGS), 'utf8'));
      const [dialect, name] = path.split('/');
      const body = readFileSync(new URL(path, RECORDINGS), 'utf8');
      return expected.error ? [] : [input(name, dialect, body, expected.text)];
    });
}

const ENGLISH =
  'A stream| carries| each| token| as| soon| as| it| exists|,| so| "quoted"| text|\n| and| code| arrive| early|.';
const CHINESE = '流式|响应|把|每个|词元|立即|送到|用户|面前|，|不必|等待|完整|的|回答|。|\n';
const SENTENCES = [ENGLISH, CHINESE].map((sample) => sample.replaceAll('|', '')).join('|');

export function pieces(sample, count) {
  const words = sample.split('|');
  return Array.from({ length: count }, (_, index) => words[(index * 7) % words.length]);
}

const frame = (payload, type) => `${type ? `event: ${type}\n` : ''}data: ${JSON.stringify(payload)}\n\n`;

export function chatChunk(delta, rest = {}, finish_reason = null) {
  return frame({
    id: 'chatcmpl-B7f3kQ9xLm2Zp8Rt5Vw1Yc4Hn6Jd',
    object: 'chat.completion.chunk',
    created: 1798761600,
    model: 'bench-large-2026-11',
    system_fingerprint: 'fp_3c1d9a7b52',
    ...rest,
    choices: [{ index: 0, delta, logprobs: null, finish_reason }],
  });
}

export const chatEnd = `${chatChunk({}, {}, 'stop')}data: [DONE]\n\n`;
const typed = (payload) => frame(payload, payload.type);

const WRITERS = {
  'openai-chat': [(content) => chatChunk({ content }), chatEnd],
  'openai-responses': [
    (delta, sequence_number) =>
      typed({ type: 'response.output_text.delta', sequence_number, item_id: 'msg_0a1b2c3d', output_index: 0, delta }),
    typed({ type: 'response.completed', response: { status: 'completed' } }),
  ],
  anthropic: [
    (text) => typed({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } }),
    typed({ type: 'message_stop' }),
  ],
  gemini: [
    (text, index) =>
      frame({
        candidates: [{ content: { parts: [{ text }], role: 'model' }, index: 0 }],
        usageMetadata: { promptTokenCount: 12, candidatesTokenCount: index, totalTokenCount: index + 12 },
        modelVersion: 'bench-flash',
      }),
    frame({ candidates: [{ finishReason: 'STOP' }] }),
  ],
  ollama: [
    (content) =>
      `${JSON.stringify({ model: 'bench', created_at: '2026-11-01T08:00:00Z', message: { role: 'assistant', content }, done: false })}\n`,
    '{"model":"bench","message":{"content":""},"done":true}\n',
  ],
  nl2sql: [(msg) => frame({ node: 'generate_process', msg, task: -1 }, 'dict'), frame({ status: 'done' }, 'end')],
  content: [(content, index) => frame({ content, create_at: 1798761600000 + index }), 'data: [DONE]\n\n'],
  tokenwire: [(text, index) => `id: ${index + 1}\n${frame({ type: 'text', text })}`, frame({ type: 'finish' })],
};

function generate(name, dialect, texts, write = WRITERS[dialect][0], text = texts.join('')) {
  return input(name, dialect, texts.map(write).join('') + WRITERS[dialect][1], text);
}

/** Long, so that its shapes do not repeat from round to round either. */
function neverRepeating(name, fieldsOf) {
  const write = (content, index) => chatChunk({ content }, fieldsOf(index));
  return generate(name, 'openai-chat', pieces(ENGLISH, 20_000), write);
}

export function generated() {
  const english = pieces(ENGLISH, 1000);
  const toolDelta = (piece, index) =>
    chatChunk({ tool_calls: [{ index: 0, function: { ...(index === 0 && { name: 'write' }), arguments: piece } }] });
  return [
    generate('English, 1,000 events', 'openai-chat', english),
    generate('Chinese, 1,000 events', 'openai-chat', pieces(CHINESE, 1000)),
    generate('English, 20 events', 'openai-chat', pieces(ENGLISH, 20)),
    generate('Whole sentences, 40 events', 'openai-chat', pieces(SENTENCES, 40)),
    generate('Tool-call arguments', 'openai-chat', english, toolDelta, ''),
    neverRepeating('A new value in every event', (index) => ({ trace: `${index}` })),
    neverRepeating('A new key in every event', (index) => ({ [`trace${index}`]: true })),
    ...Object.keys(WRITERS)
      .slice(1)
      .map((dialect) => generate(`Dialect ${dialect}`, dialect, english)),
  ];
}

let shapesMade = 0;

export function withNewShape(events) {
  const region = 'r'.repeat(++shapesMade);
  return generate('New shape', 'openai-chat', pieces(ENGLISH, events), (content) => chatChunk({ content }, { region }));
}
