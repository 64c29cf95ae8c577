import { z } from 'zod';
import { withNewCallIds } from '../../providers/call-ids.ts';
import type { Producer } from '../../providers/producer.ts';
import { checkScope } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import type { RunState } from '../../store/records.ts';
import { type Call, type Door, NO_CONTENT, type Reading, type Reply, type Services, type Start } from '../door.ts';
import { checkUserId, findModel, hashOf, idOf, isAllowedParam, listOf, sessionId, validate } from '../fields.ts';
import { badRequest } from '../request-error.ts';
import { toMessages, type UiMessage, uiMessage } from './messages.ts';
import { CONTINUED_MESSAGE, UiChunks } from './renderer.ts';

const chatRequest = z.looseObject({
  id: sessionId,
  messages: listOf(uiMessage).optional(),
  message: uiMessage.optional(),
  model: z.string().nullish(),
});

const RECENT_MS = 600_000;
const HEADERS = { 'x-vercel-ai-ui-message-stream': 'v1' };

/** The AI SDK's UI message stream, for a stock `useChat`. A chat's id is its session's. */
export function aiSdkDoor(services: Services): Door {
  const { relay } = services;
  const lastRunOf = (call: Call): Promise<RunState | undefined> =>
    relay.sessions.lastRun(call.user.id, idOf(call, 'session'));

  const read = (run: RunState, trigger: 'submit' | 'resume'): Reading => ({
    run,
    headers: HEADERS,
    renderer: new UiChunks(run, trigger, () => relay.markDelivered(run)),
  });

  const submit = (call: Call): Start => ({ start: parseChat(call, services), read: (run) => read(run, 'submit') });

  const resume = async (call: Call): Promise<Reading | Reply> => {
    const run = await lastRunOf(call);
    checkScope(call.user, run?.scope ?? null);
    if (!run?.hasLog) return NO_CONTENT;
    const isDue = run.status !== 'completed' || mayBeUnseen(await relay.getRun(call.user, run.id));
    return isDue ? read(run, 'resume') : NO_CONTENT;
  };

  const stop = async (call: Call): Promise<Reply> => {
    const run = await lastRunOf(call);
    const named = call.query.get('run_id');
    if (run && (!named || named === run.id)) await relay.stop(run);
    return NO_CONTENT;
  };

  return {
    // `useChat` shows the body as its error's message.
    errorShape: ({ message }) => message,
    routes: [
      { method: 'POST', path: '/api/chat', body: {}, parse: submit },
      { method: 'GET', path: '/api/chat/:id/stream', allowCookie: true, parse: resume },
      { method: 'POST', path: '/api/chat/:id/stop', parse: stop },
    ],
  };
}

function parseChat({ body, user }: Call, { models }: Services): Start['start'] {
  const { id, message, messages: all, model: name, user_id, ...rest } = validate(chatRequest, body);
  const last = message ?? all?.at(-1);
  if (last === undefined) throw badRequest('messages', 'is required, or else message');
  checkUserId(user_id, user);
  const model = findModel(models, name);

  // An assistant's message comes last when the client has added the results of its tools.
  const conversation = (all ?? [last]).flatMap(toMessages);
  const newFrom = last.role === 'assistant' ? conversation.findLastIndex(({ role }) => role !== 'tool') + 1 : -1;
  const messages = conversation.slice(newFrom);
  if (messages.length === 0) throw badRequest('messages', "must end in the user's message or in a tool's result");
  const producer = withNewCallIds(model.producer);
  return {
    sessionId: id,
    messages,
    // The client's own list holds its edits.
    history: all && conversation.slice(0, newFrom),
    messageKey: last.role === 'user' && last.id !== undefined ? hashOf(last.id) : undefined,
    model: { name: model.name, producer: last.role === 'assistant' ? continuing(last, producer) : producer },
    // Apps add fields of their own to the body.
    params: Object.fromEntries(Object.entries(rest).filter(([field]) => isAllowedParam(field, model))),
    stopsPrevious: true,
  };
}

/**
 * After a 204, a client that saw half an answer takes that for the whole. A dead connection accepts writes, so a
 * recent answer is sent again even if it went out, unless that would make the client run its tools again.
 */
function mayBeUnseen({ wasDelivered, endedAt, answer }: AnsweredRun): boolean {
  return !wasDelivered || (answer.toolCalls.length === 0 && Date.now() - (endedAt ?? 0) < RECENT_MS);
}

/** Logs the message that a run adds to, because a resume must rebuild that message from its start. */
function continuing({ id, parts }: UiMessage, producer: Producer): Producer {
  return async (input, emit, signal) => {
    await emit({ type: 'extra', name: CONTINUED_MESSAGE, value: { id, parts } });
    await producer(input, emit, signal);
  };
}
