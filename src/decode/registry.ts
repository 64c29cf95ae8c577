import type { Dialect } from './dialect.ts';
import { anthropic } from './dialects/anthropic.ts';
import { cohere } from './dialects/cohere.ts';
import { content } from './dialects/content.ts';
import { coze } from './dialects/coze.ts';
import { dashscope } from './dialects/dashscope.ts';
import { dify } from './dialects/dify.ts';
import { gemini } from './dialects/gemini.ts';
import { geminiInteractions } from './dialects/gemini-interactions.ts';
import { nl2sql } from './dialects/nl2sql.ts';
import { ollama } from './dialects/ollama.ts';
import { openaiChat } from './dialects/openai-chat.ts';
import { openaiResponses } from './dialects/openai-responses.ts';
import { tokenwire } from './dialects/tokenwire.ts';

export type JsonDialectName =
  | 'openai-chat'
  | 'openai-responses'
  | 'anthropic'
  | 'gemini'
  | 'gemini-interactions'
  | 'ollama'
  | 'cohere'
  | 'dashscope'
  | 'dify'
  | 'coze'
  | 'tokenwire'
  | 'nl2sql'
  | 'content';

export type DialectName = JsonDialectName | 'sse-text' | 'text' | 'auto';

/** `auto` asks them in this order. */
export const DIALECTS: readonly Dialect<JsonDialectName>[] = [
  openaiChat,
  openaiResponses,
  anthropic,
  gemini,
  geminiInteractions,
  ollama,
  cohere,
  dashscope,
  dify,
  coze,
  tokenwire,
  nl2sql,
  content,
];

export const DIALECT_NAMES: readonly DialectName[] = ['auto', ...DIALECTS.map(({ name }) => name), 'sse-text', 'text'];
