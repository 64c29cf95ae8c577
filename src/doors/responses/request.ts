import { z } from 'zod';
import type { JsonObject } from '../../core/json.ts';
import type { Model } from '../../providers/models.ts';
import { checkParams, listOf } from '../fields.ts';
import { inputItems } from './items.ts';

const NO_LOGPROBS = 'cannot ask for logprobs: use /v1/chat/completions for them';
const MAX_METADATA_KEYS = 16;

/** Accepts only the values by which clients say that a feature is not in use. */
function unsupported(reason: string): z.ZodType<unknown> {
  return z
    .custom((value) => !value || (Array.isArray(value) && value.length === 0), `cannot be used: ${reason}`)
    .optional();
}

const schema = z.custom<JsonObject>((value) => typeof value === 'object' && !Array.isArray(value), 'must be an object');

const toolFields = {
  name: z.string().min(1),
  description: z.string().nullish(),
  defer_loading: unsupported('the relay has no tool search'),
  async: unsupported("the model waits for each call's result"),
};

const tool = z.discriminatedUnion(
  'type',
  [
    z.object({
      type: z.literal('function'),
      ...toolFields,
      parameters: schema.nullish(),
      strict: z.boolean().nullish(),
    }),
    z.object({ type: z.literal('custom'), ...toolFields, format: schema.nullish() }),
  ],
  'must be function or custom: the relay hosts no tools',
);

const namedTool = z.object({ type: z.enum(['function', 'custom']), name: z.string() });

const toolChoice = z.union(
  [
    z.enum(['auto', 'none', 'required']),
    namedTool,
    z.object({ type: z.literal('allowed_tools'), mode: z.enum(['auto', 'required']), tools: listOf(namedTool) }),
  ],
  'must be auto, none, required, a function, a custom tool or allowed_tools',
);

const format = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal(['text', 'json_object']) }),
    z.object({
      type: z.literal('json_schema'),
      name: z.string(),
      description: z.string().nullish(),
      schema,
      strict: z.boolean().nullish(),
    }),
  ],
  'must be one of: text, json_object, json_schema',
);

const metadata = schema.refine((pairs) => {
  const entries = Object.entries(pairs);
  const fits = ([key, value]: [string, unknown]): boolean =>
    key.length <= 64 && typeof value === 'string' && value.length <= 512;
  return entries.length <= MAX_METADATA_KEYS && entries.every(fits);
}, `must have at most ${MAX_METADATA_KEYS} keys of 64 characters, with strings of 512 as values`);

export const responseRequest = z
  .looseObject({
    model: z.string().nullish(),
    input: inputItems.default([]),
    instructions: z.string().nullish(),
    previous_response_id: z.string().nullish(),
    background: z.boolean().nullish(),
    store: z.boolean().nullish(),
    stream: z.boolean().nullish(),
    metadata: metadata.nullish(),
    truncation: z.enum(['auto', 'disabled']).nullish(),
    max_output_tokens: z.int().positive().nullish(),
    temperature: z.number().nullish(),
    top_p: z.number().nullish(),
    tools: listOf(tool).nullish(),
    tool_choice: toolChoice.nullish(),
    parallel_tool_calls: z.boolean().nullish(),
    text: z.strictObject({ format: format.nullish(), verbosity: z.string().nullish() }).nullish(),
    reasoning: z
      .strictObject({
        effort: z.string().nullish(),
        summary: z.string().nullish(),
        generate_summary: z.string().nullish(),
        context: z.literal('auto', 'must be auto').nullish(),
        mode: z.literal('standard', 'must be standard').nullish(),
      })
      .nullish(),
    include: listOf(z.string().refine((name) => !name.endsWith('logprobs'), NO_LOGPROBS)).nullish(),
    top_logprobs: z.literal(0, NO_LOGPROBS).nullish(),
    logprobs: z.literal(false, NO_LOGPROBS).nullish(),
    n: z.literal(1, 'must be 1').nullish(),
    conversation: unsupported('the relay stores no conversations. Use previous_response_id.'),
    prompt: unsupported('the relay stores no prompt templates. Use instructions.'),
    context_management: unsupported('the relay does not compact a conversation. Use truncation.'),
    moderation: unsupported('the relay runs no moderation model'),
    background_options: unsupported('a background response starts at once'),
  })
  .refine(({ input, previous_response_id }) => input.length > 0 || previous_response_id, {
    path: ['input'],
    error: 'is required, or else previous_response_id',
  })
  .refine(({ background, store }) => !background || store !== false, {
    path: ['background'],
    error: 'cannot be used with store: false',
  });

export type ResponseRequest = z.output<typeof responseRequest>;
export type Tool = z.output<typeof tool>;

/** These do not change the answer, and many upstreams refuse them. One goes upstream only if `allowParams` lists it. */
const HINTS: ReadonlySet<string> = new Set(
  `user safety_identifier service_tier prompt_cache_key prompt_cache_options prompt_cache_retention stream_options
  max_tool_calls client_metadata`.split(/\s+/),
);

/** The request's settings as Chat Completions spells them, which is how every model is given them. */
export function paramsOf(request: ResponseRequest, model: Model): JsonObject {
  const { temperature, top_p, max_output_tokens, reasoning, text, tools, tool_choice, parallel_tool_calls } = request;
  const isOther = (name: string): boolean =>
    !Object.hasOwn(responseRequest.shape, name) && (!HINTS.has(name) || model.allowParams.includes(name));
  const others = Object.fromEntries(Object.entries(request).filter(([name]) => isOther(name)));
  checkParams(others, model);
  const translated = withoutUnset({
    temperature,
    top_p,
    max_tokens: max_output_tokens,
    reasoning_effort: reasoning?.effort,
    verbosity: text?.verbosity,
    response_format: text?.format && text.format.type !== 'text' ? nested(text.format) : undefined,
    // Chat Completions refuses an empty list of tools, and the other two without one.
    ...(tools?.length && { tools: tools.map(toChatTool), tool_choice: toChatChoice(tool_choice), parallel_tool_calls }),
  });
  return { ...others, ...translated };
}

function toChatTool({ defer_loading: _, async: __, ...tool }: Tool): JsonObject {
  return nested(tool.type === 'custom' && tool.format ? { ...tool, format: nested(tool.format) } : tool);
}

function toChatChoice(choice: ResponseRequest['tool_choice']): unknown {
  if (!choice || typeof choice === 'string') return choice;
  return nested(choice.type === 'allowed_tools' ? { ...choice, tools: choice.tools.map(nested) } : choice);
}

/** Chat Completions nests a value's fields under its type, as in `{type: 'function', function: {…}}`. */
function nested({ type, ...fields }: JsonObject): JsonObject {
  return Object.keys(fields).length === 0 ? { type } : { type, [String(type)]: withoutUnset(fields) };
}

function withoutUnset(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null && value !== undefined));
}
