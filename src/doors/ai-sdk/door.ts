import { z } from 'zod';
import { asString } from '../../core/json.ts';
import type { Producer } from '../../providers/producer.ts';
import { checkScope } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import type { RunState } from '../../store/records.ts';
import type { App, RequestContext, Services } from '../../server/context.ts';
import { badRequest, type ErrorShape } from '../../server/http-error.ts';
import { readJson, validate } from '../../server/request-body.ts';
import { type Render, streamRun } from '../../server/run-stream.ts';
import { CONTINUED_MESSAGE, renderUiStream } from './renderer.ts';
import { toMessages, type UiMessage, uiMessage } from './messages.ts';
import { checkUserId, hashOf, idempotencyOf, idParam, isAllowedParam, sessionId } from '../fields.ts';

const chatRequest = z.looseObject({
  id: sessionId,
  messages: z.array(uiMessage).optional(),
  message: uiMessage.optional(),
  model: z.string().nullish(),
});

const RECENT_MS = 600_000;
const HEADERS = { 'x-vercel-ai-ui-message-stream': 'v1' };

/** `useChat` shows the body as its error's message. */
const plainText: ErrorShape = ({ message }) => message;

/** The AI SDK's UI message stream, for a stock `useChat`. A chat's id is its session's. */
export function mountAiSdk(app: App, services: Services): void {
  const { relay, models, settings, userOf } = services;
  app.use('/api/chat/*', (c, next) => {
    c.set('errorShape', plainText);
    return next();
  });

  const send = (c: RequestContext, run: RunState, trigger: 'submit' | 'resume'): Promise<Response> => {
    const render = renderUiStream(run, trigger);
    const noting: Render = (events) => {
      if (events.at(-1)?.type === 'finish') relay.markDelivered(run);
      return render(events);
    };
    return streamRun(c, services, run, noting, { headers: HEADERS });
  };

  app.post('/api/chat', async (c) => {
    const user = await userOf(c);
    const body = await readJson(c.env.incoming, settings.limits.maxRequestBytes);
    const { id, message, messages: all, model: name, user_id, ...rest } = validate(chatRequest, body);
    const last = message ?? all?.at(-1);
    if (last === undefined) throw badRequest('messages', 'is required, or else message');
    checkUserId(user_id, user);
    const model = models.find(name);

    // An assistant's message comes last when the client has added the results of its tools.
    const conversation = (all ?? [last]).flatMap(toMessages);
    const newFrom = last.role === 'assistant' ? conversation.findLastIndex(({ role }) => role !== 'tool') + 1 : -1;
    const messages = conversation.slice(newFrom);
    if (messages.length === 0) throw badRequest('messages', "must end in the user's message or in a tool's result");
    const run = await relay.startRun({
      ...c.get('trace'),
      user,
      sessionId: id,
      messages,
      // The client's own list holds its edits.
      history: all && conversation.slice(0, newFrom),
      messageKey: last.role === 'user' && last.id !== undefined ? hashOf(last.id) : undefined,
      model: last.role === 'assistant' ? { ...model, producer: continuing(last, model.producer) } : model,
      // Apps add fields of their own to the body.
      params: Object.fromEntries(Object.entries(rest).filter(([field]) => isAllowedParam(field, model))),
      idempotency: idempotencyOf(c, body),
      stopsPrevious: true,
    });
    return send(c, run, 'submit');
  });

  app.get('/api/chat/:id/stream', async (c) => {
    const user = await userOf(c, { allowCookie: true });
    const run = await relay.sessions.lastRun(user.id, idParam(c, 'session'));
    checkScope(user, run?.scope ?? null);
    const isDue = run?.hasLog && (run.status !== 'completed' || mayBeUnseen(await relay.getRun(user, run.id)));
    return isDue ? send(c, run, 'resume') : c.body(null, 204);
  });

  app.post('/api/chat/:id/stop', async (c) => {
    const user = await userOf(c);
    const run = await relay.sessions.lastRun(user.id, idParam(c, 'session'));
    const named = asString(c.req.query('run_id'));
    if (run && (named === '' || named === run.id)) await relay.stop(run);
    return c.body(null, 204);
  });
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
