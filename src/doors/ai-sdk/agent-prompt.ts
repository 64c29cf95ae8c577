import { isInstruction, type Message } from '../../core/messages.ts';
import type { ProducerInput } from '../../providers/producer.ts';
import type { Sessions } from '../../store/sessions.ts';
import { ExchangeView, exchangesOf } from './history.ts';
import { toMessages, toolOf, toUiMessages, type UiMessage } from './messages.ts';
import { noteOf } from './turn-note.ts';

// An agent's `uiMessages`. `messages` has the last word on them, because `beforeRun` may have rewritten it.

interface Original {
  message: UiMessage;
  /** What it says in OpenAI's form. */
  keys: string[];
  /** The messages after it that say nothing in that form, such as one with only an image. They share its fate. */
  followers: UiMessage[];
}

/** The prompt as UI messages: the client's own wherever the prompt still says what they say. */
export function matchOriginals(prompt: Message[], list: UiMessage[]): UiMessage[] {
  // The last in each list is the first in the chat.
  const byFirstKey = new Map<string | undefined, Original[]>();
  const followers: UiMessage[] = [];
  for (const message of list.toReversed()) {
    const keys = toMessages(message).map(keyOf);
    if (keys.length === 0) followers.push(message);
    else byFirstKey.getOrInsert(keys[0], []).push({ message, keys, followers: followers.splice(0).reverse() });
  }
  const keys = prompt.map(keyOf);
  const groups: UiMessage[][] = [];
  let unmatchedFrom = 0;
  const convertUpTo = (end: number): void => {
    groups.push(toUiMessages(prompt.slice(unmatchedFrom, end), (index) => `message-${unmatchedFrom + index}`));
  };
  for (let at = 0; at < prompt.length; ) {
    const original = byFirstKey.get(keys[at])?.pop();
    const end = at + (original?.keys.length ?? 1);
    // A step's results may be in another order: those from the client come last.
    if (original && keys.slice(at, end).sort().join() === original.keys.sort().join()) {
      convertUpTo(at);
      groups.push(
        [original.message, ...original.followers].map((one, index) => ({ id: `message-${at}-${index}`, ...one })),
      );
      [at, unmatchedFrom] = [end, end];
    } else {
      at++;
    }
  }
  convertUpTo(prompt.length);
  return withDecisionsOf(list.at(-1), groups.flat());
}

/** The prompt's instructions, and then as many of the session's exchanges as the prompt has questions. */
export async function storedMessages(
  sessions: Sessions,
  { messages, user, sessionId }: ProducerInput,
): Promise<UiMessage[]> {
  const groups: UiMessage[][] = [];
  let questions = messages.filter(({ role }) => role === 'user').length;
  for await (const runs of exchangesOf(sessions, user.id, sessionId)) {
    // As in `messages`: no turn that needs a scope, and nothing that `beforeRun` may not have seen.
    if (runs.some(({ scope }) => scope !== null)) continue;
    const view = new ExchangeView(
      runs.map((run) => ({ ...run, doorData: { chat: { ...noteOf(run), continued: undefined } } })),
    );
    if (groups.length > 0 && !view.hasReply) continue;
    groups.push(view.messages);
    // The prompt lacks a turn whose reply has no text and no result, such as one that only waits for an approval.
    const isInPrompt = !view.hasReply || toMessages(view.reply).some(({ content }) => content);
    if (isInPrompt) questions -= view.asked.filter(({ role }) => role === 'user').length;
    if (questions <= 0) break;
  }
  const instructions = toUiMessages(messages.filter(isInstruction), (index) => `instruction-${index}`);
  const stored = groups.reverse().flat();
  return [
    ...instructions,
    ...stored.map((message) => (message === stored.at(-1) ? message : withoutDecisions(message))),
  ];
}

/** A decision counts only in the request that brings it. Left in an earlier message, it could run the tool again. */
export function withoutDecisions(message: UiMessage): UiMessage {
  return { ...message, parts: message.parts.filter(({ state }) => state !== 'approval-responded') };
}

/** Gives a last message that was rewritten the approved calls of the original, where those were left as they were. */
function withDecisionsOf(original: UiMessage | undefined, messages: UiMessage[]): UiMessage[] {
  const callKeyOf = (part: UiMessage['parts'][number]): string =>
    JSON.stringify([part.toolCallId, toolOf(part), part.input]);
  const decided = new Map(
    original?.parts.filter(({ state }) => state === 'approval-responded').map((part) => [callKeyOf(part), part]),
  );
  const last = messages.at(-1);
  if (last === undefined || decided.size === 0) return messages;
  const parts = last.parts.map((part) => (part.state === 'input-available' && decided.get(callKeyOf(part))) || part);
  return messages.with(-1, { ...last, parts });
}

function keyOf({ role, content, tool_call_id, tool_calls }: Message): string {
  return JSON.stringify([role, content, tool_call_id, tool_calls?.map((call) => [call.id, call.function])]);
}
