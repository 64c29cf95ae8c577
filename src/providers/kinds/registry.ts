import { anthropic } from './anthropic.ts';
import type { UpstreamKind } from './kind.ts';
import { openaiChat } from './openai-chat.ts';
import { openaiResponses } from './openai-responses.ts';
import { content, text } from './plain.ts';

export const KIND_NAMES = ['openai-chat', 'openai-responses', 'anthropic', 'content', 'text'] as const;

export const KINDS: Record<(typeof KIND_NAMES)[number], UpstreamKind> = {
  'openai-chat': openaiChat,
  'openai-responses': openaiResponses,
  anthropic,
  content,
  text,
};
