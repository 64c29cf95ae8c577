import type { Dialect } from './dialect.ts';
import { anthropic } from './dialects/anthropic.ts';
import { content } from './dialects/content.ts';
import { gemini } from './dialects/gemini.ts';
import { nl2sql } from './dialects/nl2sql.ts';
import { ollama } from './dialects/ollama.ts';
import { openaiChat } from './dialects/openai-chat.ts';
import { openaiResponses } from './dialects/openai-responses.ts';
import { tokenwire } from './dialects/tokenwire.ts';

export type JsonDialectName =
  'openai-chat' | 'openai-responses' | 'anthropic' | 'gemini' | 'ollama' | 'tokenwire' | 'nl2sql' | 'content';

export type DialectName = JsonDialectName | 'sse-text' | 'text' | 'auto';

/** `auto` asks them in this order. */
export const DIALECTS: Readonly<Record<JsonDialectName, Dialect>> = {
  'openai-chat': openaiChat,
  'openai-responses': openaiResponses,
  anthropic,
  gemini,
  ollama,
  tokenwire,
  nl2sql,
  content,
};

export const DIALECT_NAMES: readonly DialectName[] = [
  'auto',
  ...(Object.keys(DIALECTS) as JsonDialectName[]),
  'sse-text',
  'text',
];
