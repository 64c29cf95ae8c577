import { anthropic } from './anthropic.ts';
import { content } from './content.ts';
import type { Dialect } from './engine/dialect.ts';
import { gemini } from './gemini.ts';
import { nl2sql } from './nl2sql.ts';
import { ollama } from './ollama.ts';
import { openaiChat } from './openai-chat.ts';
import { openaiResponses } from './openai-responses.ts';
import { tokenwire } from './tokenwire.ts';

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
