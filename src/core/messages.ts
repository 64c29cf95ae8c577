import type { Source } from './events.ts';
import { asObject, type JsonObject } from './json.ts';

/** A chat message in OpenAI's form. Fields beyond these pass through. */
export interface Message {
  role: string;
  content?: string | unknown[] | null;
  tool_calls?: MessageCall[] | null;
  tool_call_id?: string;
  /** What an earlier answer cited. In a prompt it is not enumerable, so that it is never sent to a provider. */
  sources?: Source[];
}

/** A call in an assistant's message: of a function, or of a custom tool, whose input is free text. */
export interface MessageCall {
  id: string;
  type?: string;
  function?: { name: string; arguments: string };
  custom?: { name: string; input: string };
}

/** The start of an image or a file that a message holds inline, with its media type. */
export const INLINE_DATA: RegExp = /^data:([\w/+.-]*)(?:;[^;,]{1,64}){0,4};base64,/;

export function isInstruction({ role }: Message): boolean {
  return role === 'system' || role === 'developer';
}

/** The text of a message, without its images and other parts. */
export function textOf({ content }: Message): string {
  if (!Array.isArray(content)) return content ?? '';
  return content
    .map((part) => (part as { text?: unknown } | null)?.text)
    .filter((text) => typeof text === 'string')
    .join('\n');
}

/** A message's content as a list of parts. */
export function partsOf({ content }: Message): JsonObject[] {
  const parts = Array.isArray(content) ? content : [content ?? ''];
  return parts.map((part) => (typeof part === 'string' ? { type: 'text', text: part } : asObject(part)));
}

/** The content of several messages as that of one. */
export function joinContents(messages: Message[]): Message['content'] {
  const contents = messages.filter(({ content }) => content);
  return contents.some(({ content }) => Array.isArray(content))
    ? contents.flatMap(partsOf)
    : contents.map(textOf).join('\n\n');
}
