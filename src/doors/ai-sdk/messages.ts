import { z } from 'zod';
import { asArray, asObject, asString, isTooDeep, parseJson } from '../../core/json.ts';
import { INLINE_DATA, isInstruction, type Message, type MessageCall, partsOf, textOf } from '../../core/messages.ts';
import { listOf } from '../fields.ts';

// The AI SDK's UI messages, and how they map to and from the OpenAI form that prompts and the store use.

export const uiMessage = z.looseObject({
  id: z.string().optional(),
  role: z.enum(['system', 'user', 'assistant'], 'must be one of: system, user, assistant'),
  parts: listOf(z.looseObject({ type: z.string() })),
});

export type UiMessage = z.output<typeof uiMessage>;
export type UiPart = UiMessage['parts'][number];

/** What the model is told of a call that the user refused without giving a reason. */
export const DENIED = 'The user did not allow this call.';

/** The tool's name, if this part is a call. */
export function toolOf({ type, toolName }: UiPart): string | undefined {
  if (type === 'dynamic-tool') return asString(toolName);
  return type.startsWith('tool-') ? type.slice('tool-'.length) : undefined;
}

/** Whether this part is a call that has its result, or the user's decision on it. */
export function isAnswered(part: UiPart): boolean {
  return toolOf(part) !== undefined && /^(output-|approval-responded)/.test(asString(part.state));
}

export function hasResult({ state }: UiPart): boolean {
  return state === 'output-available' || state === 'output-error';
}

export function lastStepOf({ parts }: UiMessage): UiPart[] {
  return parts.slice(parts.findLastIndex(({ type }) => type === 'step-start') + 1);
}

/** A UI message in OpenAI's form. An assistant's may hold several steps, each with its calls and their results. */
export function toMessages({ role, parts }: UiMessage): Message[] {
  if (role !== 'assistant') return [{ role, content: contentOf(parts) }];
  const usesTools = parts.some(isAnswered);
  const messages: Message[][] = [];
  let step: UiPart[] = [];
  for (const part of [...parts, { type: 'step-start' } as UiPart]) {
    if (part.type === 'step-start' || part.type === 'steering-message') {
      messages.push(stepToMessages(step, usesTools));
      step = [];
    } else {
      step.push(part);
    }
    if (part.type === 'steering-message')
      messages.push([{ role: 'user', content: contentOf(asArray(part.parts).map(asObject) as UiPart[]) }]);
  }
  return messages.flat();
}

/** The tool's message for an answered call. One that the user approved has none until it has run. */
export function resultOf({ toolCallId, state, output, errorText, approval }: UiPart): Message[] {
  const { approved, reason } = asObject(approval);
  if (state === 'approval-responded' && approved === true) return [];
  const isDenied = state === 'approval-responded' || state === 'output-denied';
  const result = isDenied ? asString(reason) || DENIED : (errorText ?? output ?? null);
  return [{ role: 'tool', tool_call_id: asString(toolCallId), content: asString(result) || JSON.stringify(result) }];
}

function stepToMessages(parts: UiPart[], usesTools: boolean): Message[] {
  const content = textIn(parts);
  const answered = parts.filter(isAnswered);
  // Reasoning models want their reasoning back for every step of a turn that used tools.
  const reasoning = usesTools ? textIn(parts, 'reasoning') : '';
  const message = { role: 'assistant', content, ...(reasoning && { reasoning_content: reasoning }) };
  if (answered.length === 0) return content === '' ? [] : [message];
  const tool_calls = answered.map((part) => ({
    id: asString(part.toolCallId),
    type: 'function',
    function: { name: toolOf(part) ?? '', arguments: JSON.stringify(part.input ?? {}) },
  }));
  return [{ ...message, tool_calls }, ...answered.flatMap(resultOf)];
}

function contentOf(parts: UiPart[]): Message['content'] {
  const files = parts.filter(({ type }) => type === 'file').map(toAttachment);
  const text = textIn(parts);
  return files.length === 0 ? text : [...(text ? [{ type: 'text', text }] : []), ...files];
}

function textIn(parts: UiPart[], kind: 'text' | 'reasoning' = 'text'): string {
  return parts.map(({ type, text }) => (type === kind ? asString(text) : '')).join('');
}

function toAttachment({ mediaType, url, filename }: UiPart): object {
  if (asString(mediaType).startsWith('image/')) return { type: 'image_url', image_url: { url } };
  return { type: 'file', file: { filename, file_data: url } };
}

/** The reverse of `toMessages`: an assistant's messages in a row, with their tools' results, are the steps of one. */
export function toUiMessages(messages: Message[], idAt: (index: number) => string): UiMessage[] {
  const converted: UiMessage[] = [];
  const calls = new Map<unknown, UiPart>();
  for (const [index, message] of messages.entries()) {
    if (message.role === 'user' || isInstruction(message)) {
      converted.push({ id: idAt(index), role: message.role === 'user' ? 'user' : 'system', parts: uiPartsOf(message) });
    } else if (message.role === 'assistant') {
      if (converted.at(-1)?.role !== 'assistant') converted.push({ id: idAt(index), role: 'assistant', parts: [] });
      for (const part of stepOf(message)) {
        converted.at(-1)?.parts.push(part);
        if (part.toolCallId !== undefined) calls.set(part.toolCallId, part);
      }
    } else {
      const result = { state: 'output-available', output: jsonOrText(textOf(message)) };
      Object.assign(calls.get(message.tool_call_id) ?? {}, result);
    }
  }
  return converted;
}

/** The texts and files of a message. There is at least one, as the SDK demands. */
export function uiPartsOf(message: Message): UiPart[] {
  const parts = partsOf(message).flatMap(({ text, image_url, file, input_audio }): UiPart[] => {
    if (typeof text === 'string') return [{ type: 'text', text }];
    const { filename, file_data } = asObject(file);
    const { data, format } = asObject(input_audio);
    const url = asString(
      asObject(image_url).url ?? image_url ?? file_data ?? (data && `data:audio/${format};base64,${data}`),
    );
    const mediaType = INLINE_DATA.exec(url)?.[1] || (image_url ? 'image/*' : 'application/octet-stream');
    return url === '' ? [] : [{ type: 'file', mediaType, url, ...(typeof filename === 'string' && { filename }) }];
  });
  return parts.length > 0 ? parts : [{ type: 'text', text: '' }];
}

/** The value that a text spells if it is JSON, and otherwise the text. */
export function jsonOrText(text: string): unknown {
  const value = parseJson(text);
  return value === undefined || isTooDeep(value) ? text : value;
}

function stepOf(message: Message & { reasoning_content?: unknown }): UiPart[] {
  const reasoning = asString(message.reasoning_content);
  return [
    { type: 'step-start' },
    ...(reasoning ? [{ type: 'reasoning', text: reasoning }] : []),
    ...uiPartsOf(message).filter(({ text }) => text !== ''),
    ...(message.tool_calls ?? []).map(toCallPart),
  ];
}

function toCallPart({ id, function: called, custom }: MessageCall): UiPart {
  const input = custom?.input ?? jsonOrText(asString(called?.arguments) || '{}');
  return { type: `tool-${called?.name ?? custom?.name}`, toolCallId: id, state: 'input-available', input };
}
