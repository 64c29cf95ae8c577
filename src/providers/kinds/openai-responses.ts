import { hash } from 'node:crypto';
import { asArray, asObject, isObject, isPresent, type JsonObject } from '../../core/json.ts';
import { type Message, type MessageCall, partsOf, textOf } from '../../core/messages.ts';
import { withFilesAsText } from '../attachments.ts';
import { bearer, type ModelRequest, omit, type UpstreamKind, withoutNulls } from './kind.ts';

const MAX_CALL_ID_LENGTH = 64;
/** OpenRouter's name for this API's reasoning among a message's `reasoning_details`. */
const REASONING_FORMAT = 'openai-responses-v1';

// Hints that have no counterpart. Other fields go through, so that the upstream refuses what it cannot honour.
const DROPPED = ['seed', 'presence_penalty', 'frequency_penalty', 'logit_bias', 'prediction', 'modalities'];

/** OpenAI's Responses API, used without state: each request holds the whole conversation. */
export const openaiResponses: UpstreamKind = {
  path: (configured) => configured.replace(/(?:\/responses)?\/*$/, '/responses'),
  headers: bearer,
  body,
  dialect: () => 'openai-responses',
  callId: (id) => (id.length > MAX_CALL_ID_LENGTH ? hash('sha1', id) : id),
  remedies: [
    {
      // Models that do not reason refuse to be asked for it.
      complaint: /encrypted.content.*not supported|\binclude\b/i,
      apply: ({ params }) => ({ params: { ...params, include: null } }),
    },
  ],
};

/** An item of an answer as one of `reasoning_details`, if it is reasoning that the model wants back. */
export function reasoningDetailOf({ type, id, encrypted_content: data }: JsonObject): JsonObject | undefined {
  return type === 'reasoning' && data ? { type: 'reasoning.encrypted', format: REASONING_FORMAT, id, data } : undefined;
}

function body({ model, stream, messages, params }: ModelRequest): JsonObject {
  const {
    max_tokens,
    max_completion_tokens,
    reasoning_effort: effort,
    response_format,
    verbosity,
    tools,
    tool_choice,
    logprobs,
    n,
    ...rest
  } = withoutNulls(params);
  const format = response_format && flattened(response_format);
  return {
    // The API would keep every prompt for 30 days.
    store: params.store === null ? null : false,
    include:
      params.include === null
        ? null
        : ['reasoning.encrypted_content', ...(logprobs ? ['message.output_text.logprobs'] : [])],
    max_output_tokens: max_completion_tokens ?? max_tokens,
    ...omit(rest, DROPPED),
    ...(n !== 1 && { n }),
    ...(effort !== undefined && { reasoning: { ...asObject(rest.reasoning), effort } }),
    ...(Boolean(format ?? verbosity) && { text: { format, verbosity, ...asObject(rest.text) } }),
    tools: isPresent(tools) ? asArray(tools).map(toTool) : undefined,
    tool_choice: isPresent(tools) ? toToolChoice(tool_choice) : undefined,
    model,
    input: toInput(messages.map(withFilesAsText)),
    stream,
  };
}

/** Chat Completions nests a value's fields under its type, as in `{type: 'function', function: {…}}`. This API does not. */
function flattened(value: unknown): JsonObject {
  const fields = asObject(value);
  const nested = fields[String(fields.type)];
  return isObject(nested) ? { type: fields.type, ...nested } : fields;
}

function toTool(tool: unknown): JsonObject {
  const flat = flattened(tool);
  if (flat.type === 'custom' && flat.format) return { ...flat, format: flattened(flat.format) };
  // Unlike Chat Completions, this API takes a schema as strict unless it is told otherwise.
  return flat.type === 'function' ? { strict: false, parameters: { type: 'object', properties: {} }, ...flat } : flat;
}

function toToolChoice(choice: unknown): unknown {
  if (!isObject(choice)) return choice;
  const flat = flattened(choice);
  return flat.tools ? { ...flat, tools: asArray(flat.tools).map(flattened) } : flat;
}

function toInput(messages: Message[]): JsonObject[] {
  const calls = messages.flatMap(({ tool_calls }) => tool_calls ?? []);
  const customIds = new Set(calls.filter(({ custom }) => custom).map(({ id }) => id));
  return messages.flatMap((message) => {
    const { role, content, tool_call_id: call_id = '' } = message;
    if (role === 'assistant') return toOutputItems(message);
    const parts = Array.isArray(content) ? partsOf(message).map(toInputPart) : (content ?? '');
    if (role !== 'tool') return [{ type: 'message', role, content: parts }];
    const type = customIds.has(call_id) ? 'custom_tool_call_output' : 'function_call_output';
    return [{ type, call_id, output: parts }];
  });
}

function toOutputItems(message: Message): JsonObject[] {
  const reasoning = asArray(asObject(message).reasoning_details)
    .map(asObject)
    .filter(({ format, data }) => format === REASONING_FORMAT && data)
    .map(({ id, data }) => ({ type: 'reasoning', id, summary: [], encrypted_content: data }));
  const text = textOf(message);
  const said = text === '' ? [] : [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }];
  return [...reasoning, ...said, ...(message.tool_calls ?? []).map(toCallItem)];
}

function toCallItem({ id: call_id, function: call, custom }: MessageCall): JsonObject {
  return { ...(custom ?? call), type: custom ? 'custom_tool_call' : 'function_call', call_id };
}

function toInputPart(part: JsonObject): JsonObject {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  if (part.type === 'image_url') {
    const { url = part.image_url, detail = 'auto' } = asObject(part.image_url);
    return { type: 'input_image', image_url: url, detail };
  }
  if (part.type !== 'file') return part;
  const file = asObject(part.file);
  if (/^https?:/.test(String(file.file_data))) return { type: 'input_file', file_url: file.file_data };
  // Inline data is refused without a name.
  return { type: 'input_file', ...file, filename: file.filename ?? (file.file_data && 'document.pdf') };
}
