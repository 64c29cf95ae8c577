import { z } from 'zod';
import { isObject } from '../../core/json.ts';
import { listOf } from '../fields.ts';

// The items that a request's `input` may hold. A response's output is made of the same kinds.

const storedFile = z.null('cannot be used: the relay stores no files. Send the data or a URL.').optional();

const contentPart = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal(['input_text', 'output_text']), text: z.string() }),
    z.object({ type: z.literal('refusal'), refusal: z.string() }),
    z.object({
      type: z.literal('input_image'),
      file_id: storedFile,
      image_url: z.string(),
      detail: z.string().nullish(),
    }),
    z
      .object({
        type: z.literal('input_file'),
        file_id: storedFile,
        file_data: z.string().nullish(),
        file_url: z.string().nullish(),
        filename: z.string().nullish(),
      })
      .refine((file) => file.file_data || file.file_url, {
        path: ['file_data'],
        error: 'is required, or else file_url',
      }),
    z.object({ type: z.literal('input_audio'), input_audio: z.object({ data: z.string(), format: z.string() }) }),
  ],
  'must be one of: input_text, output_text, refusal, input_image, input_file, input_audio',
);

const content = z.preprocess(
  (value) => (typeof value === 'string' ? [{ type: 'input_text', text: value }] : value),
  listOf(contentPart),
);

const texts = listOf(z.object({ text: z.string() })).nullish();

const KINDS = [
  z.object({ type: z.literal('message'), role: z.enum(['user', 'assistant', 'system', 'developer']), content }),
  z.object({
    type: z.literal('reasoning'),
    id: z.string().nullish(),
    summary: texts,
    content: texts,
    encrypted_content: z.string().nullish(),
  }),
  z.object({ type: z.literal('function_call'), call_id: z.string(), name: z.string(), arguments: z.string() }),
  z.object({ type: z.literal('function_call_output'), call_id: z.string(), output: content }),
  z.object({ type: z.literal('custom_tool_call'), call_id: z.string(), name: z.string(), input: z.string() }),
  z.object({ type: z.literal('custom_tool_call_output'), call_id: z.string(), output: content }),
  z.object({
    type: z.literal('mcp_call'),
    id: z.string(),
    name: z.string(),
    arguments: z.string(),
    output: z.string().nullish(),
    error: z.unknown().optional(),
  }),
  z.object({ type: z.literal('item_reference'), id: z.string() }),
] as const;

/** A message and a reference may leave their type out. */
function withType(item: unknown): unknown {
  if (!isObject(item)) return item;
  // OpenAI's Agents SDK sends such a call back without its result, which the stored item has.
  if (item.type === 'mcp_call' && (item.output ?? item.error ?? null) === null)
    return { type: 'item_reference', id: item.id };
  if (item.type) return item;
  return { ...item, type: 'id' in item && !('role' in item) ? 'item_reference' : 'message' };
}

const inputItem = z.preprocess(
  withType,
  z.discriminatedUnion('type', KINDS, `must be one of: ${KINDS.map(({ shape }) => shape.type.value).join(', ')}`),
);

export const inputItems = z.preprocess(
  (value) => (typeof value === 'string' ? [{ role: 'user', content: value }] : value),
  listOf(inputItem),
);

export type ContentPart = z.output<typeof contentPart>;
export type InputItem = z.output<typeof inputItem>;
/** An item that holds its own content. */
export type Item = Exclude<InputItem, { type: 'item_reference' }>;
