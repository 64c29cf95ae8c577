import { z } from 'zod';
import type { JsonObject } from '../../core/json.ts';
import type { RunInfo } from '../../core/relay-types.ts';
import type { User } from '../../core/user.ts';
import type { RunState } from '../../store/records.ts';
import { type Call, type Door, NO_CONTENT, type Reading, type Reply, type Services, type Start } from '../door.ts';
import { checkParams, checkUserId, findModel, idOf, messages, question, sessionId, validate } from '../fields.ts';
import { badRequest, nativeShape } from '../request-error.ts';
import { storedEvents } from './renderer.ts';
import { sessionRoutes } from './sessions.ts';

const runRequest = z
  .looseObject({
    input: question.optional(),
    messages: messages.optional(),
    model: z.string().nullish(),
    session_id: sessionId.nullish(),
    stream: z.literal(true, 'must be true: read the whole answer from GET /v1/runs/:id').optional(),
  })
  .refine(({ input, messages }) => input !== undefined || messages !== undefined, {
    path: ['input'],
    error: 'is required, or else messages',
  })
  .refine(({ input, messages }) => input === undefined || messages === undefined, {
    path: ['input'],
    error: 'cannot be sent with messages',
  });

/** The relay's own protocol, for runs and sessions. */
export function runsDoor(services: Services): Door {
  const { relay } = services;
  const runOf = (call: Call): Promise<RunState> => relay.findRun(call.user, idOf(call, 'run'));

  const infoOf = async (call: Call, run: RunState): Promise<RunInfo> => {
    // The reply holds an answer's text twice: in its fields, and in its parts.
    call.reserve(2 * run.size);
    const { id, sessionId, model, status, answer, error, createdAt, endedAt, timing, attempts } = await relay.getRun(
      call.user,
      run.id,
    );
    return {
      id,
      session_id: sessionId,
      model,
      status,
      answer,
      error,
      created_at: createdAt,
      ended_at: endedAt,
      timing,
      attempts,
    };
  };

  const cancel = async (call: Call): Promise<Reply> => {
    const run = await runOf(call);
    await relay.stop(run);
    const json = await infoOf(call, run);
    return { status: json.status === 'running' ? 202 : 200, json };
  };

  return {
    errorShape: nativeShape,
    routes: [
      { method: 'POST', path: '/v1/runs', body: {}, parse: (call) => parseStart(call, services) },
      {
        method: 'GET',
        path: '/v1/runs/:id/events',
        allowCookie: true,
        parse: async (call) => readFrom(await runOf(call), cursorOf(call)),
      },
      {
        method: 'GET',
        path: '/v1/runs/:id',
        parse: async (call) => ({ status: 200, json: await infoOf(call, await runOf(call)) }),
      },
      { method: 'POST', path: '/v1/runs/:id/cancel', parse: cancel },
      ...sessionRoutes(services),
    ],
  };
}

export function parseRun(body: JsonObject, user: User, { models }: Services): Start['start'] {
  const { input, messages, model: name, session_id, user_id, stream: _, ...params } = validate(runRequest, body);
  checkUserId(user_id, user);
  const model = findModel(models, name);
  checkParams(params, model);
  return {
    sessionId: session_id ?? undefined,
    messages: messages ?? [{ role: 'user', content: input }],
    model,
    params,
  };
}

function parseStart(call: Call, services: Services): Start {
  const start = parseRun(call.body, call.user, services);
  // Only a repeated request can have seen events.
  const cursor = call.header('idempotency-key') === undefined ? 0 : cursorOf(call);
  return { start, read: (run) => readFrom(run, run.isNew ? 0 : cursor) };
}

function readFrom(run: RunState, cursor: number): Reading | Reply {
  // A 204 is how an EventSource is told not to reconnect.
  return cursor === run.lastSeq ? NO_CONTENT : { run, cursor, renderer: storedEvents };
}

function cursorOf(call: Call): number {
  const header = call.header('last-event-id');
  const cursor = header || call.query.get('after') || '0';
  if (!/^\d{1,15}$/.test(cursor)) throw badRequest(header ? 'Last-Event-ID' : 'after', 'must be the id of an event');
  return Number(cursor);
}
