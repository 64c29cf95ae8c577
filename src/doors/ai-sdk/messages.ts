import { z } from 'zod';
import { asString } from '../../core/json.ts';
import type { Message } from '../../core/messages.ts';
import { listOf } from '../fields.ts';

export const uiMessage = z.looseObject({
  id: z.string().optional(),
  role: z.enum(['system', 'user', 'assistant'], 'must be one of: system, user, assistant'),
  parts: listOf(z.looseObject({ type: z.string() })),
});

export type UiMessage = z.output<typeof uiMessage>;
export type UiPart = UiMessage['parts'][number];

/** The tool's name, if this part is a call that has its result. */
export function answeredToolOf({ type, toolName, state }: UiPart): string | undefined {
  if (state !== 'output-available' && state !== 'output-error') return undefined;
  return type === 'dynamic-tool' ? asString(toolName) : /^tool-(.+)/.exec(type)?.[1];
}

/** A UI message in OpenAI's form. An assistant's may hold several steps, each with its calls and their results. */
export function toMessages({ role, parts }: UiMessage): Message[] {
  if (role !== 'assistant') {
    const files = parts.filter(({ type }) => type === 'file').map(toFilePart);
    const text = textIn(parts);
    return [{ role, content: files.length === 0 ? text : [...(text ? [{ type: 'text', text }] : []), ...files] }];
  }
  const steps: UiPart[][] = [[]];
  for (const part of parts) {
    if (part.type === 'step-start') steps.push([]);
    else steps.at(-1)?.push(part);
  }
  const usesTools = parts.some(answeredToolOf);
  return steps.flatMap((step) => stepToMessages(step, usesTools));
}

function stepToMessages(parts: UiPart[], usesTools: boolean): Message[] {
  const content = textIn(parts);
  const answered = parts.filter(answeredToolOf);
  // Reasoning models want their reasoning back for every step of a turn that used tools.
  const reasoning = usesTools ? textIn(parts, 'reasoning') : '';
  const message = { role: 'assistant', content, ...(reasoning && { reasoning_content: reasoning }) };
  if (answered.length === 0) return content === '' ? [] : [message];
  const tool_calls = answered.map((part) => ({
    id: asString(part.toolCallId),
    type: 'function',
    function: { name: answeredToolOf(part) ?? '', arguments: JSON.stringify(part.input ?? {}) },
  }));
  const results = answered.map(({ toolCallId, output, errorText }) => {
    const result = errorText ?? output ?? null;
    return { role: 'tool', tool_call_id: asString(toolCallId), content: asString(result) || JSON.stringify(result) };
  });
  return [{ ...message, tool_calls }, ...results];
}

function textIn(parts: UiPart[], kind: 'text' | 'reasoning' = 'text'): string {
  return parts.map(({ type, text }) => (type === kind ? asString(text) : '')).join('');
}

function toFilePart({ mediaType, url, filename }: UiPart): object {
  if (asString(mediaType).startsWith('image/')) return { type: 'image_url', image_url: { url } };
  return { type: 'file', file: { filename, file_data: url } };
}
