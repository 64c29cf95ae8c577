// The library's readers with no dialect built in, so that a bundle holds only the dialects that it imports.

import type { AnswerStream } from './client/answer-stream.ts';
import type { ByteSource } from './client/body-feed.ts';
import type { ReadOptions } from './client/exchange-decoder.ts';
import { type FetchStreamOptions, openRequest, openSource } from './client/open-stream.ts';
import { BodyDecoder, type Decoder, type DecoderOptions } from './decode/body-decoder.ts';
import type { CustomDialect } from './decode/custom-dialect.ts';
import type { Dialect } from './decode/dialect.ts';

export { StreamError } from './core/stream-error.ts';
export { anthropic } from './decode/dialects/anthropic.ts';
export { cohere } from './decode/dialects/cohere.ts';
export { content } from './decode/dialects/content.ts';
export { coze } from './decode/dialects/coze.ts';
export { dashscope } from './decode/dialects/dashscope.ts';
export { dify } from './decode/dialects/dify.ts';
export { gemini } from './decode/dialects/gemini.ts';
export { geminiInteractions } from './decode/dialects/gemini-interactions.ts';
export { nl2sql } from './decode/dialects/nl2sql.ts';
export { ollama } from './decode/dialects/ollama.ts';
export { openaiChat } from './decode/dialects/openai-chat.ts';
export { openaiResponses } from './decode/dialects/openai-responses.ts';
export { tokenwire } from './decode/dialects/tokenwire.ts';

interface OneDialect {
  dialect: Dialect | CustomDialect | 'sse-text' | 'text';
}

export function createDecoder(options: Omit<DecoderOptions, 'dialect'> & OneDialect): Decoder {
  return new BodyDecoder(options);
}

export function readStream(
  source: ByteSource | Promise<ByteSource>,
  options: Omit<ReadOptions, 'dialect'> & OneDialect,
): AnswerStream {
  return openSource(source, options, []);
}

export function fetchStream(
  url: string | URL,
  options: Omit<FetchStreamOptions, 'dialect'> & OneDialect,
): AnswerStream {
  return openRequest(url, options, []);
}
