import type { JsonObject } from '../../core/json.ts';
import type { Message, MessageCall } from '../../core/messages.ts';
import type { ContentPart, Item } from './items.ts';
import { withSignaturesOf } from './signatures.ts';

/** Turns items into chat messages. What the assistant said at one go is several items, and becomes one message. */
export function messagesOf(items: Item[]): Message[] {
  const messages: Message[] = [];
  let said: Item[] = [];
  const endSaid = (): void => {
    for (const message of assistantMessagesOf(said)) messages.push(message);
    said = [];
  };
  for (const item of items) {
    if (item.type === 'function_call_output' || item.type === 'custom_tool_call_output') {
      endSaid();
      messages.push({ role: 'tool', tool_call_id: item.call_id, content: contentOf(item.output) });
    } else if (item.type === 'message' && item.role !== 'assistant') {
      endSaid();
      messages.push({ role: item.role, content: contentOf(item.content) });
    } else {
      // What follows a call that ran on the server was said after its result.
      if (said.at(-1)?.type === 'mcp_call' && item.type !== 'mcp_call') endSaid();
      said.push(item);
    }
  }
  endSaid();
  return messages;
}

/** The assistant's message, and the results of its calls that ran on the server. */
function assistantMessagesOf(items: Item[]): Message[] {
  const parts = items.flatMap((item) => (item.type === 'message' ? item.content : [])).map(toChatPart);
  const content = parts.every(({ type }) => type === 'text') ? parts.map(({ text }) => text).join('') : parts;
  const calls = items.flatMap((item) => callOf(item) ?? []);
  if (calls.length === 0) return content === '' ? [] : [{ role: 'assistant', content }];

  // Models want their reasoning back only with their calls.
  const thoughts = items.filter((item) => item.type === 'reasoning');
  const reasoning = thoughts
    .flatMap(({ content, summary }) => (content?.length ? content : (summary ?? [])))
    .map(({ text }) => text)
    .join('');
  const message = { role: 'assistant', content, ...(reasoning && { reasoning_content: reasoning }), tool_calls: calls };
  const results = items
    .filter((item) => item.type === 'mcp_call')
    .map(({ id, output, error }) => ({ role: 'tool', tool_call_id: id, content: asText(error ?? output ?? '') }));
  return [withSignaturesOf(thoughts, message), ...results];
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value ?? null);
}

function callOf(item: Item): MessageCall | undefined {
  if (item.type === 'custom_tool_call')
    return { id: item.call_id, type: 'custom', custom: { name: item.name, input: item.input } };
  if (item.type !== 'function_call' && item.type !== 'mcp_call') return undefined;
  const id = item.type === 'mcp_call' ? item.id : item.call_id;
  return { id, type: 'function', function: { name: item.name, arguments: item.arguments } };
}

/** One text becomes a string, which every model takes. */
function contentOf(content: ContentPart[]): Message['content'] {
  const parts = content.map(toChatPart);
  return parts.length <= 1 && parts.every(({ type }) => type === 'text') ? String(parts[0]?.text ?? '') : parts;
}

function toChatPart(part: ContentPart): JsonObject {
  switch (part.type) {
    case 'input_image':
      return { type: 'image_url', image_url: { url: part.image_url, detail: part.detail ?? undefined } };
    case 'input_file':
      return {
        type: 'file',
        file: { file_data: part.file_data || part.file_url, filename: part.filename ?? undefined },
      };
    case 'input_audio':
      return part;
    case 'refusal':
      return { type: 'text', text: part.refusal };
    default:
      return { type: 'text', text: part.text };
  }
}
