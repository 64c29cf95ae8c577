import type { Message } from '../core/messages.ts';
import { INLINE_DATA, isInstruction } from '../core/messages.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import { Thoughts } from '../providers/thoughts.ts';
import type { Logs } from '../store/logs.ts';
import type { RunRecord } from '../store/records.ts';
import type { Sessions } from '../store/sessions.ts';
import type { Store } from '../store/store.ts';
import { type Reply, repliesOf } from './replies.ts';

const TURNS_PER_PAGE = 50;
/** An inline image or binary file costs a model far less than its length, so it counts for this many times less. */
const INLINE_DISCOUNT = 200;
/** How many characters of turns with no reply are looked past. */
const MAX_SKIPPED = 2 * 1024 * 1024;

/** Splits off the instructions that open a list of messages. */
export function splitSystem(messages: Message[]): [system: Message[], rest: Message[]] {
  const first = messages.findIndex((message) => !isInstruction(message));
  return first === -1 ? [messages, []] : [messages.slice(0, first), messages.slice(first)];
}

export interface Turn {
  userId: string;
  sessionId: string;
  turn: number;
  /** Without the instructions that open them. */
  messages: Message[];
}

/** The last exchange, the ones before it that fit the budget, and then the turn's own messages. */
export async function buildPrompt(sessions: Sessions, current: Turn, budget: number): Promise<Message[]> {
  const kept = [current.messages];
  let keptCount = 1;
  let room = budget;
  let skipped = 0;
  let next = current.messages;
  for await (const run of earlierTurns(sessions, current)) {
    const messages = messagesOf(run, next);
    if (messages.length === 0) {
      skipped += costOf(run.input);
      if (skipped > MAX_SKIPPED) break;
      continue;
    }
    room -= costOf(messages);
    // A follow-up needs what it follows, and a tool's result needs its call, whatever those cost.
    // But if a later turn got no reply, the model may have refused it because this exchange is too long.
    const isNeeded = keptCount === kept.length && ((kept.length === 1 && skipped === 0) || next[0]?.role === 'tool');
    if (room < 0 && !isNeeded) break;
    kept.push(messages);
    if (isNeeded || messages[0]?.role !== 'tool') keptCount = kept.length;
    next = messages;
  }
  return kept.slice(0, keptCount).reverse().flat();
}

/** Gives the calls since the user's last message their signatures, which only their runs' logs hold. */
export async function withSignatures({ sessions, logs }: Store, current: Turn, prompt: Message[]): Promise<Message[]> {
  const signed = [...prompt];
  const lastQuestion = prompt.findLastIndex(({ role }) => role === 'user');
  const unsigned = [...prompt.keys()].filter((index) => index > lastQuestion && prompt[index]?.tool_calls?.length);
  if (unsigned.length === 0) return prompt;
  let passed = 0;
  for await (const { id, answer } of earlierTurns(sessions, current)) {
    // Both are walked from the newest, because some models use the same ids in every answer.
    const callIds = new Set<unknown>(answer?.toolCalls.map((call) => call.id));
    const found = unsigned.findLastIndex((index) => callIds.has(prompt[index]?.tool_calls?.[0]?.id));
    const [index] = found === -1 ? [] : unsigned.splice(found, 1);
    if (index !== undefined) signed[index] = (await thoughtsOf(logs, id)).addTo(prompt[index] as Message);
    // Turns that failed lie between the calls, and a call that the client made up is in no turn.
    if (unsigned.length === 0 || (index === undefined && ++passed === TURNS_PER_PAGE)) break;
  }
  return signed;
}

async function thoughtsOf(logs: Logs, runId: string): Promise<Thoughts> {
  const thoughts = new Thoughts();
  for await (const { events } of logs.pages(runId)) for (const line of events) thoughts.add(deserialiseEvent(line));
  return thoughts;
}

function costOf(messages: Message[]): number {
  const shrunk = (_: string, value: unknown): unknown =>
    typeof value === 'string' && INLINE_DATA.test(value) && !value.startsWith('data:text/')
      ? value.slice(0, value.length / INLINE_DISCOUNT)
      : value;
  return JSON.stringify(messages, shrunk).length;
}

async function* earlierTurns(sessions: Sessions, { userId, sessionId, turn }: Turn): AsyncGenerator<RunRecord, void> {
  for (let before = turn; before > 1; ) {
    const page = await sessions.turns(userId, sessionId, TURNS_PER_PAGE, before);
    before = page[0]?.turn ?? 0;
    yield* page.reverse();
  }
}

/** A turn with no reply is left out, so that a question which the model refuses cannot spoil its session. */
function messagesOf({ input, answer, scope, status }: RunRecord, next: Message[]): Message[] {
  // A turn that needs a scope is left out, or a later answer could repeat it to a token without that scope.
  if (answer === null || scope !== null) return [];
  const [, asked] = splitSystem(input);
  const replies = repliesOf(answer);
  const conversation = [...replies, ...next];
  const usesTools = [...asked, ...replies].some(({ role }) => role === 'tool');
  const said = replies.flatMap((reply, index) =>
    reply.role === 'tool'
      ? resultMessageOf(reply)
      : (saidMessageOf(reply, answeredIds(conversation, index), usesTools) ?? []),
  );
  // The results of calls that an earlier turn left waiting for approval must follow those calls at once.
  const firstSaid = said.findIndex(({ role }) => role !== 'tool');
  const approved = said.splice(0, firstSaid === -1 ? said.length : firstSaid);
  if (said.length > 0) return [...approved, ...asked, ...said];
  // Results of tools that have run are kept, unless they are being sent again.
  return asked[0]?.role === 'tool' && next[0]?.role !== 'tool' && status !== 'failed'
    ? [...approved, ...asked]
    : approved;
}

/** The ids of the results between a message and the assistant's next. Later ones may be for other calls with the same ids. */
function answeredIds(conversation: Message[], index: number): Set<unknown> {
  const ids = new Set<unknown>();
  for (let at = index + 1; at < conversation.length && conversation[at]?.role !== 'assistant'; at++)
    ids.add(conversation[at]?.tool_call_id);
  return ids;
}

function resultMessageOf({ is_error, ...result }: Reply): Message {
  return is_error ? { ...result, content: `Error: ${result.content}` } : result;
}

/** Leaves out what providers refuse: calls without a result, empty messages, and fields that they do not know. */
function saidMessageOf(reply: Reply, results: Set<unknown>, usesTools: boolean): Message | undefined {
  const { tool_calls: calls, reasoning, sources, ...message } = reply;
  const answered = calls?.filter(({ id }) => results.has(id)) ?? [];
  if (answered.length === 0 && message.content === '') return undefined;
  const kept = {
    ...message,
    // Reasoning models want their reasoning back with each call, and with the reply to its result.
    ...(reasoning && (usesTools || answered.length > 0) && { reasoning_content: reasoning }),
    ...(answered.length > 0 && { tool_calls: answered }),
  };
  return sources ? Object.defineProperty(kept, 'sources', { value: sources }) : kept;
}
