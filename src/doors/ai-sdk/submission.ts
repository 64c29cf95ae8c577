import { z } from 'zod';
import type { Message } from '../../core/messages.ts';
import { StreamError } from '../../core/stream-error.ts';
import { withNewCallIds } from '../../providers/call-ids.ts';
import type { Producer, ProducerInput } from '../../providers/producer.ts';
import { WHOLE_CHUNK } from '../../sessions/ui-transcript.ts';
import type { Call, Services, Start } from '../door.ts';
import { checkUserId, findModel, hashOf, isAllowedParam, listOf, sessionId, validate } from '../fields.ts';
import { badRequest } from '../request-error.ts';
import type { ChatInput } from './agent.ts';
import { matchOriginals, storedMessages, withoutDecisions } from './agent-prompt.ts';
import { ALREADY_DECIDED, continuationOf } from './continuation.ts';
import { runIdIn } from './history.ts';
import { toMessages, type UiMessage, uiMessage } from './messages.ts';
import { outlineOf } from './turn-note.ts';

const chatRequest = z.looseObject({
  id: sessionId,
  messages: listOf(uiMessage).optional(),
  message: uiMessage.optional(),
  model: z.string().nullish(),
});

export interface Submission {
  start: Start['start'];
  /** The assistant's message that the run adds to. */
  continued: UiMessage | undefined;
}

/** Reads what `useChat` posts: its whole list of messages, or only the last. */
export async function parseSubmission(call: Call, { models, relay: { sessions } }: Services): Promise<Submission> {
  const { id, message, messages: all, model: name, user_id, ...rest } = validate(chatRequest, call.body);
  const sent = message ?? all?.at(-1);
  if (sent === undefined) throw badRequest('messages', 'is required, or else message');
  checkUserId(user_id, call.user);
  const model = findModel(models, name);

  const continuation = sent.role === 'assistant' ? await continuationOf(call, sessions, id, sent) : undefined;
  const continued = continuation?.message;
  const decidesRunId = continuation?.decidesRunId;
  const messages = continuation?.results ?? toMessages(sent);
  const earlier = all?.slice(0, -1).map(withoutDecisions);

  const loadMessages = async (input: ProducerInput): Promise<UiMessage[]> => {
    if (earlier) return matchOriginals(input.messages, [...earlier, continued ?? sent]);
    return storedMessages(sessions, input);
  };
  const producer: Producer = async (input, emit, signal) => {
    if (decidesRunId !== undefined) {
      // Another request may have decided the same calls between the check of this one and its start.
      const [previous] = await sessions.turns(call.user.id, id, 2);
      if (previous !== undefined && previous.id !== decidesRunId && previous.id !== input.runId)
        throw new StreamError({ code: 'provider', providerCode: 'already_decided', message: ALREADY_DECIDED });
    }
    const chat = { continuedId: continued?.id, loadMessages: () => loadMessages(input) };
    let prompt = input.messages;
    // A prompt made from the store leaves out calls that have no result, as the approved ones are.
    if (decidesRunId !== undefined && !earlier) prompt = (await chat.loadMessages()).flatMap(toMessages);
    const historyLength = input.historyLength && input.historyLength + prompt.length - input.messages.length;
    return withUniqueCalls(model.producer)(
      { ...input, messages: prompt, historyLength, chat } as ChatInput,
      emit,
      signal,
    );
  };

  const start = {
    sessionId: id,
    messages,
    // The client's own list holds its edits.
    history: earlier && [
      ...earlier.flatMap(toMessages),
      ...(continued ? without(toMessages(continued), messages) : []),
    ],
    messageKey: sent.role === 'user' && sent.id !== undefined ? (runIdIn(sent.id) ?? hashOf(sent.id)) : undefined,
    model: { name: model.name, producer },
    // Apps add fields of their own to the body.
    params: Object.fromEntries(Object.entries(rest).filter(([field]) => isAllowedParam(field, model))),
    doorData: { chat: continuation?.note ?? { question: outlineOf(sent) } },
    // The run under way may be running the very tool that this request approves.
    stopsPrevious: decidesRunId === undefined,
    canReset: true,
  };
  return { start, continued };
}

/** A reply's messages, less the results of its last step that are sent as new. */
function without(reply: Message[], results: Message[]): Message[] {
  const ids = new Set(results.map(({ tool_call_id }) => tool_call_id));
  const lastCalls = reply.findLastIndex(({ role }) => role !== 'tool');
  return reply.filter(({ tool_call_id }, index) => index <= lastCalls || !ids.has(tool_call_id));
}

/** `useChat` files each result under its call's id, so a model's ids are kept apart. An agent's are its own affair. */
function withUniqueCalls(producer: Producer): Producer {
  return (input, emit, signal) => {
    let isAgent = false;
    const routed: Producer = (_, emitRenamed) =>
      producer(
        input,
        (event) => {
          isAgent ||= event?.type === 'extra' && event.name === WHOLE_CHUNK;
          return isAgent ? emit(event) : emitRenamed(event);
        },
        signal,
      );
    return withNewCallIds(routed)(input, emit, signal);
  };
}
