import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { streamText } from 'ai';
import { createParser } from 'eventsource-parser';
import { Stream } from 'openai/streaming';
import { createDecoder, createSseParser, pushStream, readStream } from '../../dist/index.js';
import { SSEParser } from '../../dist/nl2sql/client/index.js';

// Each takes an input's reads and returns its text, or, for framing alone, its number of characters of data.

function chatText({ choices }) {
  const choice = choices?.find(({ index }) => !index);
  const content = choice?.delta ? choice.delta.content : choice?.text;
  return typeof content === 'string' ? content : '';
}

const TEXT_OF = {
  'openai-chat': chatText,
  'openai-responses': (payload) => (payload.type === 'response.output_text.delta' ? payload.delta : ''),
  anthropic: (payload) => payload.delta?.text ?? '',
  gemini: (payload) => {
    const part = payload.candidates?.[0]?.content?.parts?.[0];
    return part?.thought ? '' : (part?.text ?? '');
  },
  nl2sql: (payload) => payload.msg ?? '',
  content: (payload) => payload.content,
  tokenwire: (payload) => payload.text ?? '',
};

function parseWithPeer(reads, onEvent) {
  const utf8 = new TextDecoder();
  const parser = createParser({ onEvent });
  for (const bytes of reads) parser.feed(utf8.decode(bytes, { stream: true }));
}

function responseOf(reads) {
  let next = 0;
  const pull = (controller) => (next < reads.length ? controller.enqueue(reads[next++]) : controller.close());
  return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), {
    headers: { 'content-type': 'text/event-stream' },
  });
}

export function peerFraming(reads) {
  let length = 0;
  parseWithPeer(reads, ({ data }) => {
    length += data.length;
  });
  return length;
}

export function ourFraming(reads) {
  let length = 0;
  const parser = createSseParser({
    onEvent({ data }) {
      length += data.length;
    },
  });
  for (const bytes of reads) parser.feed(bytes);
  return length;
}

export function peerDecoder(reads, dialect) {
  const textOf = TEXT_OF[dialect];
  let text = '';
  parseWithPeer(reads, ({ data }) => {
    if (data !== '[DONE]') text += textOf(JSON.parse(data));
  });
  return text;
}

export function peerLines(reads) {
  const utf8 = new TextDecoder();
  let [text, held] = ['', ''];
  for (const bytes of reads) {
    const lines = (held + utf8.decode(bytes, { stream: true })).split('\n');
    held = lines.pop();
    for (const line of lines) text += JSON.parse(line).message.content;
  }
  return text;
}

export function ourSseParser(reads) {
  const parser = new SSEParser();
  for (const bytes of reads) parser.feed(bytes);
  return parser.getNodeResult('generate_process');
}

export async function ourPush(reads) {
  let text = '';
  await pushStream(responseOf(reads), { id: 1, send: ({ data }) => (text += data.text ?? '') });
  return text;
}

export function ourDecoder(reads) {
  let text = '';
  const decoder = createDecoder({
    thinkTags: false,
    onEvent(event) {
      if (event.type === 'text') text += event.text;
    },
  });
  for (const bytes of reads) decoder.feed(bytes);
  decoder.end();
  return text;
}

/** What every iterator pays before it decodes anything. */
export async function bareReads(reads) {
  const reader = responseOf(reads).body.getReader();
  while (!(await reader.read()).done);
}

export async function ourIterator(reads) {
  let text = '';
  for await (const event of readStream(responseOf(reads), { thinkTags: false })) {
    if (event.type === 'text') text += event.text;
  }
  return text;
}

export async function openaiIterator(reads, dialect) {
  const textOf = TEXT_OF[dialect];
  let text = '';
  for await (const chunk of Stream.fromSSEResponse(responseOf(reads), new AbortController())) text += textOf(chunk);
  return text;
}

export async function aiSdkIterator(reads) {
  const provider = createOpenAICompatible({
    name: 'bench',
    baseURL: 'http://127.0.0.1',
    fetch: () => responseOf(reads),
  });
  let text = '';
  for await (const piece of streamText({ model: provider('bench'), prompt: 'Hello' }).textStream) text += piece;
  return text;
}
