import { asArray, asNumber, asObject, asString, type JsonObject, parseJson } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { INLINE_DATA, isInstruction, textOf } from '../core/messages.ts';

/** The API requires a limit, and every model allows this one. */
const DEFAULT_MAX_TOKENS = 4096;
/** Thinking counts against the limit, and adaptive thinking has no budget to go by. */
const ADAPTIVE_BUDGET = 28_000;

// Hints that have no counterpart. Other fields go through, so that the upstream refuses what it cannot honour.
const DROPPED = ['seed', 'presence_penalty', 'frequency_penalty', 'user', 'store'];

const NO_OPS = new Map([
  ['n', '1'],
  ['logprobs', 'false'],
  ['response_format', '{"type":"text"}'],
]);

/** A request in OpenAI's form as one for the Messages API. */
export function anthropicBody(messages: Message[], params: JsonObject): JsonObject {
  const {
    max_tokens,
    max_completion_tokens,
    stop,
    tools,
    tool_choice,
    parallel_tool_calls,
    reasoning_effort,
    ...rest
  } = params;
  const { schema } = asObject(asObject(rest.response_format).json_schema);
  const kept = Object.entries(rest).filter(
    ([name, value]) => !DROPPED.includes(name) && JSON.stringify(value) !== NO_OPS.get(name),
  );
  const output = { effort: reasoning_effort, format: schema && { type: 'json_schema', schema } };
  const thinking = asObject(rest.thinking);
  const budget = thinking.type === 'adaptive' ? ADAPTIVE_BUDGET : (asNumber(thinking.budget_tokens) ?? 0);
  const allowed = asObject(asObject(tool_choice).allowed_tools);
  const isAllowed = (tool: unknown): boolean =>
    !allowed.tools || asArray(allowed.tools).map(nameOf).includes(nameOf(tool));
  return {
    system: toSystem(messages.filter(isInstruction)),
    ...Object.fromEntries(kept),
    ...(schema !== undefined && { response_format: undefined }),
    ...(Boolean(reasoning_effort ?? schema) && { output_config: { ...output, ...asObject(rest.output_config) } }),
    max_tokens: max_completion_tokens ?? max_tokens ?? DEFAULT_MAX_TOKENS + budget,
    stop_sequences: typeof stop === 'string' ? [stop] : stop,
    tools: tools && asArray(tools).filter(isAllowed).map(toTool),
    tool_choice: tools && toToolChoice(allowed.mode ?? tool_choice, parallel_tool_calls === false),
    messages: toTurns(messages.filter((message) => !isInstruction(message))),
  };
}

/** Only blocks can say where a cached prefix ends. */
function toSystem(instructions: Message[]): unknown {
  const blocks = instructions.flatMap(partsOf);
  if (blocks.some((block) => asObject(block).cache_control)) return blocks;
  return instructions.map(textOf).join('\n\n') || undefined;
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
  const { role, tool_calls, tool_call_id = '' } = message;
  if (role === 'tool') return [{ type: 'tool_result', tool_use_id: toId(tool_call_id), content: partsOf(message) }];
  const calls = (tool_calls ?? []).map(({ id, function: call }) => ({
    type: 'tool_use',
    id: toId(id),
    name: call?.name,
    input: asObject(parseJson(call?.arguments ?? '')),
  }));
  return [...thinkingOf(asObject(message)), ...partsOf(message), ...calls];
}

function thinkingOf({
  thinking_blocks,
  reasoning_details,
  reasoning_content,
  reasoning,
}: JsonObject): readonly unknown[] {
  if (Array.isArray(thinking_blocks)) return thinking_blocks;
  return asArray(reasoning_details)
    .map(asObject)
    .filter(({ signature }) => signature)
    .map(({ text, signature }) => ({
      type: 'thinking',
      thinking: text || reasoning_content || reasoning || '',
      signature,
    }));
}

/** The API refuses blank text. */
function partsOf({ content }: Message): unknown[] {
  const parts = Array.isArray(content) ? content : [{ type: 'text', text: content }];
  return parts
    .filter((part) => asObject(part).type !== 'text' || asString(asObject(part).text).trim() !== '')
    .map(toBlock);
}

/** A session may hold another provider's ids, with signs that this one refuses. */
function toId(id: string): string {
  return id.replace(/[^\w-]/g, '_');
}

function toBlock(part: unknown): unknown {
  const { type, image_url, file } = asObject(part);
  if (type === 'image_url') return { type: 'image', source: toSource(asString(asObject(image_url).url)) };
  return type === 'file' ? { type: 'document', source: toSource(asString(asObject(file).file_data)) } : part;
}

function toSource(url: string): object {
  const [prefix, media_type] = INLINE_DATA.exec(url) ?? [];
  if (prefix === undefined) return { type: 'url', url };
  const data = url.slice(prefix.length);
  // A document in base64 must be a PDF.
  if (media_type?.startsWith('text/'))
    return { type: 'text', media_type: 'text/plain', data: Buffer.from(data, 'base64').toString() };
  return { type: 'base64', media_type, data };
}

function nameOf(tool: unknown): unknown {
  return asObject(asObject(tool).function).name;
}

function toTool(tool: unknown): unknown {
  if (asObject(tool).type !== 'function') return tool;
  const { name, description, parameters, strict } = asObject(asObject(tool).function);
  return { name, description, strict: strict || undefined, input_schema: { type: 'object', ...asObject(parameters) } };
}

function toToolChoice(choice: unknown, isSerial: boolean): object | undefined {
  if (choice === 'none') return { type: 'none' };
  const name = nameOf(choice);
  const chosen = name ? { type: 'tool', name } : { type: choice === 'required' ? 'any' : 'auto' };
  return { ...chosen, ...(isSerial && { disable_parallel_tool_use: true }) };
}
