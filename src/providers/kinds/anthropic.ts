import { parseExactJson } from '../../core/exact-json.ts';
import { asArray, asNumber, asObject, asString, isPresent, type JsonObject } from '../../core/json.ts';
import { INLINE_DATA, isInstruction, type Message, type MessageCall, partsOf, textOf } from '../../core/messages.ts';
import { textFileOf } from '../attachments.ts';
import { dropping, type ModelRequest, omit, type Remedy, toolNameOf, type UpstreamKind, withoutNulls } from './kind.ts';

/** The API requires a limit, and thinking counts against it. Every Claude from version 4 allows this one. */
const DEFAULT_MAX_TOKENS = 32_000;
/** What every model allows, and the room that an answer gets beyond a thinking budget. */
const MODEST_MAX_TOKENS = 4096;

// Hints that have no counterpart. Other fields go through, so that the upstream refuses what it cannot honour.
const DROPPED = `seed presence_penalty frequency_penalty repetition_penalty repeat_penalty min_p logit_bias logprobs
  top_logprobs user safety_identifier store prompt_cache_key prompt_cache_options prompt_cache_retention prediction
  verbosity modalities stream_options enable_thinking thinking_budget`.split(/\s+/);

const SERVICE_TIERS = new Map<unknown, string>([
  ['auto', 'auto'],
  ['default', 'standard_only'],
  ['standard_only', 'standard_only'],
]);

const remedies: Remedy[] = [
  {
    complaint: /max_tokens/,
    apply: ({ params }) =>
      'max_tokens' in params || 'max_completion_tokens' in params || budgetOf(params) > 0
        ? undefined
        : { params: { ...params, max_tokens: MODEST_MAX_TOKENS } },
  },
  { complaint: /temperature.*top_p.*both/, apply: dropping('top_p') },
  {
    // The newest models take no sampling settings, and older ones take none while they think.
    complaint: /(?:temperature|top_[pk]).*(?:deprecated|not supported|not permitted|thinking)/,
    apply: dropping('temperature', 'top_p', 'top_k'),
  },
  {
    // Some models cannot be told not to think.
    complaint: /thinking.*disabled.*not supported|thinking cannot be disabled/i,
    apply: ({ params }) =>
      effortOf(params) === 'none' ? { params: { ...params, reasoning_effort: 'low' } } : undefined,
  },
  {
    complaint: /not support.*effort|effort.*not (?:supported|permitted)/,
    apply: dropping('reasoning_effort', 'reasoning'),
  },
  {
    // A call that another model made, or whose log has expired, has no signed thinking to go back with it.
    complaint: /Expected .?thinking.? or .?redacted_thinking/,
    apply: dropping('thinking'),
  },
];

/** Anthropic's Messages API. */
export const anthropic: UpstreamKind = {
  path: (configured) => configured.replace(/(?:\/v1(?:\/messages)?)?\/*$/, '/v1/messages'),
  headers: (apiKey) => ({ 'anthropic-version': '2023-06-01', ...(apiKey && { 'x-api-key': apiKey }) }),
  body,
  dialect: () => 'anthropic',
  callId: (id) => id.replace(/[^\w-]/g, '_'),
  remedies,
};

/**
 * The blocks in an answer's `extra` event that Claude wants back with a tool's result. `takeReasoning` gives the
 * reasoning since the last signature.
 */
export function thinkingBlocksIn(name: string, value: unknown, takeReasoning: () => string): JsonObject[] {
  if (name === 'signature') return [{ type: 'thinking', thinking: takeReasoning(), signature: value }];
  // LiteLLM sends the blocks under this name, whole or in pieces of which the last has the signature.
  const blocks = name === 'thinking_blocks' ? asArray(value) : name === 'content_block' ? [value] : [];
  return blocks
    .map(asObject)
    .filter(isSigned)
    .map((block) => {
      if (block.type === 'redacted_thinking') return block;
      const [own, streamed] = [asString(block.thinking), takeReasoning()];
      return { ...block, thinking: own !== '' && streamed.startsWith(own) ? own : streamed || own };
    });
}

/** Anthropic's `input_tokens` leaves out the input that was read from its cache or written to it. */
export function cachedInputOf(usage: JsonObject): { read: number; written: number } {
  if (usage.input_tokens === undefined) return { read: 0, written: 0 };
  return {
    read: asNumber(usage.cache_read_input_tokens) ?? 0,
    written: asNumber(usage.cache_creation_input_tokens) ?? 0,
  };
}

function body({ model, stream, messages, params }: ModelRequest): JsonObject {
  const { max_tokens, max_completion_tokens, stop, temperature, n, metadata, service_tier, ...others } =
    withoutNulls(params);
  const { tools, tool_choice, parallel_tool_calls, response_format, reasoning_effort, reasoning, ...rest } = others;
  const { user_id } = asObject(metadata);
  const [effort, budget] = [effortOf(params), budgetOf(params)];
  return {
    system: toSystem(messages.filter(isInstruction)),
    thinking: effort === 'none' ? { type: 'disabled' } : undefined,
    stop_sequences: typeof stop === 'string' ? [stop] : stop,
    ...omit(rest, DROPPED),
    ...(n !== 1 && { n }),
    // OpenAI's scale goes on to 2.
    temperature: typeof temperature === 'number' && temperature <= 2 ? Math.min(temperature, 1) : temperature,
    metadata: user_id && { user_id },
    service_tier: SERVICE_TIERS.get(service_tier),
    output_config: toOutputConfig(effort, asObject(response_format), asObject(rest.output_config)),
    max_tokens: max_completion_tokens ?? max_tokens ?? (budget > 0 ? budget + MODEST_MAX_TOKENS : DEFAULT_MAX_TOKENS),
    ...(isPresent(tools) && toTools(asArray(tools), tool_choice, parallel_tool_calls === false)),
    model,
    messages: toMessages(messages.filter((message) => !isInstruction(message))),
    stream,
  };
}

function effortOf({ reasoning_effort, reasoning }: JsonObject): unknown {
  return reasoning_effort ?? asObject(reasoning).effort;
}

function budgetOf({ thinking }: JsonObject): number {
  return asNumber(asObject(thinking).budget_tokens) ?? 0;
}

/** JSON mode with no schema has no counterpart. OpenAI makes its callers ask for JSON in the prompt too. */
function toOutputConfig(effort: unknown, format: JsonObject, own: JsonObject): JsonObject | undefined {
  const { schema } = asObject(format.json_schema);
  const config = {
    ...(Boolean(effort) && effort !== 'none' && { effort: effort === 'minimal' ? 'low' : effort }),
    ...(schema !== undefined && { format: { type: 'json_schema', schema } }),
    ...own,
  };
  return isPresent(config) ? config : undefined;
}

/** Only blocks can say where a cached prefix ends. */
function toSystem(instructions: Message[]): unknown {
  const blocks = instructions.flatMap(contentOf);
  if (blocks.some((block) => block.cache_control)) return blocks;
  return blocks.length > 0 ? instructions.map(textOf).join('\n\n') : undefined;
}

/** Neighbours of one role are joined, because the results of parallel calls must share a message. */
function toMessages(messages: Message[]): JsonObject[] {
  const joined: { role: string; content: JsonObject[] }[] = [];
  for (const message of messages) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    const content = toBlocks(message);
    const last = joined.at(-1);
    if (last?.role === role) for (const block of content) last.content.push(block);
    else if (content.length > 0) joined.push({ role, content });
  }
  // The API refuses to continue a text that ends in white space.
  const prefill = joined.at(-1)?.role === 'assistant' ? joined.at(-1)?.content : undefined;
  const end = prefill?.at(-1);
  if (end?.type === 'text') prefill?.splice(-1, 1, { ...end, text: asString(end.text).trimEnd() });
  return joined;
}

function toBlocks(message: Message): JsonObject[] {
  const { role, tool_calls, tool_call_id: tool_use_id } = message;
  const { is_error, cache_control } = asObject(message);
  const content = contentOf(message);
  if (role === 'tool') return [{ type: 'tool_result', tool_use_id, content, is_error, cache_control }];
  const thinking = content.some(isSigned) ? [] : thinkingOf(asObject(message));
  return [...thinking, ...content, ...(tool_calls ?? []).map(toToolUse)];
}

function toToolUse(call: MessageCall): JsonObject {
  const input = call.custom ? { input: call.custom.input } : parseExactJson(call.function?.arguments ?? '');
  return { type: 'tool_use', id: call.id, name: toolNameOf(call), input: asObject(input) };
}

function thinkingOf({ thinking_blocks, reasoning_details, reasoning_content, reasoning }: JsonObject): JsonObject[] {
  if (Array.isArray(thinking_blocks)) return thinking_blocks.map(asObject).filter(isSigned);
  return asArray(reasoning_details)
    .map(asObject)
    .filter(({ signature }) => signature)
    .map(({ text, signature }) => ({
      type: 'thinking',
      thinking: text || reasoning_content || reasoning || '',
      signature,
    }));
}

function isSigned({ type, signature }: JsonObject): boolean {
  return type === 'redacted_thinking' || (type === 'thinking' && Boolean(signature));
}

/** The API refuses blank text, and thinking that has no signature. */
function contentOf(message: Message): JsonObject[] {
  return partsOf(message)
    .map(toBlock)
    .filter((block) =>
      block.type === 'text' ? /\S/.test(asString(block.text)) : block.type !== 'thinking' || isSigned(block),
    );
}

function toBlock(part: JsonObject): JsonObject {
  const { type, image_url, cache_control } = part;
  if (type === 'refusal') return { type: 'text', text: part.refusal };
  if (type === 'image_url') {
    return { type: 'image', source: toSource(asString(asObject(image_url).url ?? image_url)), cache_control };
  }
  if (type !== 'file') return part;
  const { file_data, file_id, filename: title } = asObject(part.file);
  // A document in base64 must be a PDF.
  const data = textFileOf(part);
  const binary = (): JsonObject => (file_id ? { type: 'file', file_id } : toSource(asString(file_data)));
  const source = data === undefined ? binary() : { type: 'text', media_type: 'text/plain', data };
  return { type: 'document', source, title, cache_control };
}

function toSource(url: string): JsonObject {
  const [prefix, mediaType] = INLINE_DATA.exec(url) ?? [];
  if (prefix === undefined) return { type: 'url', url };
  const media_type = mediaType === 'image/jpg' ? 'image/jpeg' : mediaType;
  return { type: 'base64', media_type, data: url.slice(prefix.length) };
}

function toTools(tools: readonly unknown[], choice: unknown, isSerial: boolean): JsonObject {
  const allowed = asObject(asObject(choice).allowed_tools);
  const names = new Set(asArray(allowed.tools ?? tools).map(toolNameOf));
  return {
    tools: tools.filter((tool) => names.has(toolNameOf(tool))).map(toTool),
    tool_choice: toToolChoice(allowed.mode ?? choice, isSerial),
  };
}

function toTool(tool: unknown): unknown {
  const { type, function: declared, cache_control } = asObject(tool);
  if (type !== 'function') return tool;
  const { name, description, parameters, strict } = withoutNulls(asObject(declared));
  const input_schema = { type: 'object', ...asObject(parameters) };
  return { name, description, strict: strict || undefined, input_schema, cache_control };
}

function toToolChoice(choice: unknown, isSerial: boolean): JsonObject {
  if (choice === 'none') return { type: 'none' };
  const name = toolNameOf(choice);
  const chosen = name ? { type: 'tool', name } : { type: choice === 'required' ? 'any' : 'auto' };
  return { ...chosen, ...(isSerial && { disable_parallel_tool_use: true }) };
}
