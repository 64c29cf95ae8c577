import type { DialectName } from '../decode/registry.ts';
import { anthropicBody } from './anthropic.ts';
import type { ProducerInput } from './producer.ts';

export const UPSTREAM_KINDS = ['openai-chat', 'anthropic', 'content', 'text'] as const;
export type UpstreamKindName = (typeof UPSTREAM_KINDS)[number];

export interface ModelRequest extends Pick<ProducerInput, 'messages' | 'params' | 'user'> {
  model: string;
  stream: boolean;
}

/** How to ask one kind of upstream. */
export interface UpstreamKind {
  path(configured: string): string;
  headers(apiKey: string | undefined): Record<string, string>;
  body(request: ModelRequest): Record<string, unknown>;
  dialect(isBase64: boolean): DialectName;
  /** A chat server of the user's own: its text is passed on as it is, and it finishes by closing. */
  isPlain: boolean;
}

const bearer = (apiKey: string | undefined): Record<string, string> =>
  apiKey ? { authorization: `Bearer ${apiKey}` } : {};

const plain = {
  path: (configured: string) => configured,
  headers: bearer,
  body: ({ messages, params, user }: ModelRequest) => ({
    ...params,
    messages,
    user_id: user.id,
    user_name: user.name ?? user.id,
  }),
  isPlain: true,
};

export const KINDS: Record<UpstreamKindName, UpstreamKind> = {
  'openai-chat': {
    path: (configured) => configured.replace(/(?:\/chat\/completions)?\/*$/, '/chat/completions'),
    headers: bearer,
    body: ({ model, messages, params, stream }) => ({
      ...(stream && { stream_options: { include_usage: true } }),
      ...params,
      model,
      messages,
      stream,
    }),
    dialect: () => 'auto',
    isPlain: false,
  },
  anthropic: {
    path: (configured) => configured.replace(/(?:\/v1(?:\/messages)?)?\/*$/, '/v1/messages'),
    headers: (apiKey) => ({ 'anthropic-version': '2023-06-01', ...(apiKey && { 'x-api-key': apiKey }) }),
    body: ({ model, messages, params, stream }) => ({ ...anthropicBody(messages, params), model, stream }),
    dialect: () => 'anthropic',
    isPlain: false,
  },
  content: { ...plain, dialect: () => 'content' },
  // Base64 comes in `data:` lines.
  text: { ...plain, dialect: (isBase64) => (isBase64 ? 'sse-text' : 'text') },
};
