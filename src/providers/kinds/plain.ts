import { bearer, type UpstreamKind } from './kind.ts';

// Chat servers of the user's own, which are told who is asking.

export const content: UpstreamKind = {
  path: (configured) => configured,
  headers: bearer,
  body: ({ messages, params, user }) => ({ ...params, messages, user_id: user.id, user_name: user.name ?? user.id }),
  dialect: () => 'content',
  remedies: [],
  isPlain: true,
};

// Base64 comes in `data:` lines.
export const text: UpstreamKind = { ...content, dialect: (isBase64) => (isBase64 ? 'sse-text' : 'text') };
