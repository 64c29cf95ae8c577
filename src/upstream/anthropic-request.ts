import type { Message } from '../client/relay-types.ts';
import { asArray, asNumber, asObject, asString, type JsonObject, parseJson } from '../dialects/engine/json.ts';
import { textOf } from './producer.ts';

/** The API requires a limit, and every model allows this one. */
const DEFAULT_MAX_TOKENS = 4096;

// Hints that have no counterpart. Other fields go through, so that the upstream refuses what it cannot honour.
const DROPPED = ['seed', 'presence_penalty', 'frequency_penalty', 'user', 'store'];

const NO_OPS = new Map([
  ['n', '1'],
  ['logprobs', 'false'],
  ['response_format', '{"type":"text"}'],
]);

/** A request in OpenAI's form as one for the Messages API. */
export function anthropicBody(messages: Message[], params: JsonObject): JsonObject {
  const { max_tokens, max_completion_tokens, stop, tools, tool_choice, parallel_tool_calls, ...rest } = params;
  const isInstruction = ({ role }: Message): boolean => role === 'system' || role === 'developer';
  const kept = Object.entries(rest).filter(
    ([name, value]) => !DROPPED.includes(name) && JSON.stringify(value) !== NO_OPS.get(name),
  );
  return {
    system: messages.filter(isInstruction).map(textOf).join('\n\n') || undefined,
    ...Object.fromEntries(kept),
    max_tokens:
      max_completion_tokens ??
      max_tokens ??
      DEFAULT_MAX_TOKENS + (asNumber(asObject(rest.thinking).budget_tokens) ?? 0),
    stop_sequences: typeof stop === 'string' ? [stop] : stop,
    tools: tools && asArray(tools).map(toTool),
    tool_choice: tools && toToolChoice(tool_choice, parallel_tool_calls === false),
    messages: toTurns(messages.filter((message) => !isInstruction(message))),
  };
}

/** The results of parallel calls must share one turn. */
function toTurns(messages: Message[]): { role: string; content: unknown[] }[] {
  const turns: ReturnType<typeof toTurns> = [];
  for (const message of messages) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    const content = toBlocks(message);
    const last = turns.at(-1);
    if (last?.role === role) for (const block of content) last.content.push(block);
    else if (content.length > 0) turns.push({ role, content });
  }
  return turns;
}

function toBlocks(message: Message): unknown[] {
  const { role, content, tool_calls, tool_call_id } = message;
  const parts = Array.isArray(content)
    ? content.map(toBlock)
    : content?.trim()
      ? [{ type: 'text', text: content }]
      : [];
  if (role === 'tool') return [{ type: 'tool_result', tool_use_id: tool_call_id, content: parts }];
  const calls = (tool_calls ?? []).map(({ id, function: call }) => ({
    type: 'tool_use',
    id,
    name: call?.name,
    input: asObject(parseJson(call?.arguments ?? '')),
  }));
  const { reasoning_details, reasoning_content, reasoning } = asObject(message);
  const signed = asArray(reasoning_details)
    .map(asObject)
    .filter(({ signature }) => signature);
  const thinking = signed.map(({ text, signature }) => ({
    type: 'thinking',
    thinking: text || reasoning_content || reasoning,
    signature,
  }));
  return [...thinking, ...parts, ...calls];
}

function toBlock(part: unknown): unknown {
  const { type, image_url, file } = asObject(part);
  if (type === 'image_url') return { type: 'image', source: toSource(asString(asObject(image_url).url)) };
  return type === 'file' ? { type: 'document', source: toSource(asString(asObject(file).file_data)) } : part;
}

function toSource(url: string): object {
  const [prefix, media_type] = /^data:([\w/+.-]+);base64,/.exec(url) ?? [];
  return prefix ? { type: 'base64', media_type, data: url.slice(prefix.length) } : { type: 'url', url };
}

function toTool(tool: unknown): unknown {
  if (asObject(tool).type !== 'function') return tool;
  const { name, description, parameters = { type: 'object' } } = asObject(asObject(tool).function);
  return { name, description, input_schema: parameters };
}

function toToolChoice(choice: unknown, isSerial: boolean): object | undefined {
  if (choice === 'none') return { type: 'none' };
  const { name } = asObject(asObject(choice).function);
  const chosen = name ? { type: 'tool', name } : { type: choice === 'required' ? 'any' : 'auto' };
  return { ...chosen, ...(isSerial && { disable_parallel_tool_use: true }) };
}
