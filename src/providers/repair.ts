import { asArray, asObject, asString, isObject, isTooDeep, type JsonObject, parseJson } from '../core/json.ts';
import { isInstruction, joinContents, type Message, type MessageCall, partsOf } from '../core/messages.ts';
import { CallIds } from './call-ids.ts';
import { toolNameOf } from './kinds/kind.ts';

const MAX_NAME_LENGTH = 64;

/** What an assistant said at one go, and the messages from there to the next time that it spoke. */
interface Step {
  said: Message[];
  following: Message[];
}

/**
 * Mends what providers refuse in a conversation, so that one bad turn cannot spoil all later ones. Afterwards each
 * call has an id of its own, a valid name, an object for arguments and exactly one result, which follows it at once.
 * A sound prompt comes out as it went in.
 */
export function repairPrompt(messages: Message[], tools: unknown, spellId = (id: string): string => id): Message[] {
  const ids = new CallIds();
  const toolTypes = new Map(asArray(tools).map((tool) => [toolNameOf(tool), asObject(tool).type]));
  const mend = (call: MessageCall): MessageCall => mendCall({ ...call, id: ids.claim(spellId(call.id)) }, toolTypes);
  const steps = stepsOf(messages.flatMap(withoutToolBlocks)).map(withResultIds);
  const repaired = steps.flatMap((step) => repairStep(step, mend));
  // An empty last message is the caller's own, and the provider's to judge. So is an empty instruction, which turns
  // off the one that a chat template would add.
  return repaired.filter((message) => !isEmpty(message) || isInstruction(message) || message === messages.at(-1));
}

/** Some clients write calls and results as Anthropic's content blocks, instead of OpenAI's fields or beside them. */
function withoutToolBlocks(message: Message): Message[] {
  if (!Array.isArray(message.content)) return [message];
  const blockType = message.role === 'assistant' ? 'tool_use' : 'tool_result';
  const parts = partsOf(message);
  const blocks = parts.filter(({ type }) => type === blockType);
  if (blocks.length === 0) return [message];
  const others = parts.filter(({ type }) => type !== blockType);
  const rest = { ...message, content: others.length > 0 ? others : '' };
  if (message.role !== 'assistant') return [...blocks.map(toResult), ...(others.length > 0 ? [rest] : [])];
  const listed = message.tool_calls ?? [];
  const listedIds = new Set<unknown>(listed.map(({ id }) => id));
  return [{ ...rest, tool_calls: [...blocks.filter(({ id }) => !listedIds.has(id)).map(toCall), ...listed] }];
}

function toCall({ id, name, input }: JsonObject): MessageCall {
  return { id: asString(id), type: 'function', function: { name: asString(name), arguments: JSON.stringify(input) } };
}

function toResult({ type, tool_use_id, content, ...rest }: JsonObject): Message {
  const result = Array.isArray(content) ? content : asString(content);
  return { ...rest, role: 'tool', tool_call_id: asString(tool_use_id), content: result };
}

function stepsOf(messages: Message[]): Step[] {
  const steps: Step[] = [{ said: [], following: [] }];
  for (const message of messages) {
    const step = steps.at(-1) as Step;
    if (message.role !== 'assistant') step.following.push(message);
    // Some clients give each of the parallel calls a message of its own.
    else if (step.following.length === 0 && step.said[0]?.tool_calls?.length) step.said.push(message);
    else steps.push({ said: [message], following: [] });
  }
  return steps;
}

/** Ollama and llama.cpp take results that name no call. They answer the other calls, in order. */
function withResultIds({ said, following }: Step): Step {
  const answered = new Set(following.map(({ tool_call_id }) => tool_call_id));
  const unanswered = said
    .flatMap(({ tool_calls }) => tool_calls ?? [])
    .filter(({ id }) => !id || !answered.has(id))
    .values();
  const named = (message: Message): Message => {
    const call = message.role === 'tool' && !message.tool_call_id ? unanswered.next().value : undefined;
    return call ? { ...message, tool_call_id: call.id } : message;
  };
  return { said, following: following.map(named) };
}

function repairStep({ said, following }: Step, mend: (call: MessageCall) => MessageCall): Message[] {
  if (!said[0]?.tool_calls) return [...said, ...following.map(asQuestionIfResult)];
  const calls = Map.groupBy(
    said.flatMap(({ tool_calls }) => tool_calls ?? []),
    ({ id }): unknown => id,
  );
  const isResult = ({ role, tool_call_id }: Message): boolean => role === 'tool' && calls.has(tool_call_id);
  const results = Map.groupBy(following.filter(isResult), ({ tool_call_id }) => tool_call_id);
  // Calls that share an id take its results in order. A call with no result is left out, as is a second result.
  const pairs = [...results].flatMap(([id, answers]) =>
    distinct(calls.get(id) ?? [])
      .slice(0, answers.length)
      .map((call, index) => [call, answers[index] as Message] as const),
  );
  const resultOf = new Map(pairs);
  const answered = said.flatMap(({ tool_calls }) => tool_calls ?? []).filter((call) => resultOf.has(call));
  const mended = new Map(answered.map((call) => [call, mend(call)]));
  const { tool_calls: _, ...message } = said[0];
  return [
    {
      ...message,
      ...(said.length > 1 && { content: joinContents(said) }),
      ...(mended.size > 0 && { tool_calls: [...mended.values()] }),
    },
    ...pairs.map(([call, result]) => ({ ...result, tool_call_id: mended.get(call)?.id })),
    ...following.filter((other) => !isResult(other)).map(asQuestionIfResult),
  ];
}

function distinct(calls: MessageCall[]): MessageCall[] {
  if (calls.length === 1) return calls;
  return [...new Map(calls.map((call) => [JSON.stringify(call.function ?? call.custom), call])).values()];
}

/** A result whose call is gone still says something, and a user's message is the one place where it is accepted. */
function asQuestionIfResult(message: Message): Message {
  return message.role === 'tool' ? { role: 'user', content: message.content } : message;
}

function mendCall(call: MessageCall, toolTypes: Map<string, unknown>): MessageCall {
  if (call.custom) return call;
  const name = toolNameOf(call);
  const given: unknown = call.function?.arguments;
  const text = isObject(given) ? JSON.stringify(given) : asString(given);
  // A session stores every call as a function's.
  if (toolTypes.get(name) === 'custom') return { id: call.id, type: 'custom', custom: { name, input: text } };
  const parsed = parseJson(text);
  return {
    ...call,
    type: call.type ?? 'function',
    function: {
      name: toolTypes.has(name) ? name : name.slice(0, MAX_NAME_LENGTH).replace(/[^\w-]/g, '_') || 'unknown',
      arguments: isObject(parsed) && !isTooDeep(parsed) ? text : '{}',
    },
  };
}

function isEmpty(message: Message): boolean {
  const { role, tool_calls, function_call, audio, refusal } = asObject(message);
  if (role === 'tool' || role === 'function' || tool_calls || function_call || audio || refusal) return false;
  return partsOf(message).every(({ type, text }) => type === 'text' && !/\S/.test(asString(text)));
}
