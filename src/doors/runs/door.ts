import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { z } from 'zod';
import type { RunInfo } from '../../core/relay-types.ts';
import { serialiseEvent } from '../../core/serialise.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import { encodeSse } from '../../sse/encode.ts';
import type { RunState } from '../../store/records.ts';
import type { Slice } from '../../store/slices.ts';
import type { App, RequestContext, Services } from '../../server/context.ts';
import { badRequest } from '../../server/http-error.ts';
import { readJson, validate } from '../../server/request-body.ts';
import { headersOf } from '../../server/run-stream.ts';
import { checkParams, checkUserId, idempotencyOf, idParam, messages, question, sessionId } from '../fields.ts';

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

/** The relay's own protocol: each event as it is stored, with its sequence number as the id. */
export function mountRuns(app: App, services: Services): void {
  const { relay, models, settings, userOf } = services;

  app.post('/v1/runs', async (c) => {
    const user = await userOf(c);
    const body = await readJson(c.env.incoming, settings.limits.maxRequestBytes);
    const { input, messages, model: modelName, session_id, user_id, stream: _, ...params } = validate(runRequest, body);
    checkUserId(user_id, user);
    const model = models.find(modelName);
    checkParams(params, model);
    const idempotency = idempotencyOf(c, body);
    // Only a repeated request can have seen events.
    const cursor = idempotency ? cursorOf(c) : 0;
    const run = await relay.startRun({
      ...c.get('trace'),
      user,
      sessionId: session_id ?? undefined,
      messages: messages ?? [{ role: 'user', content: input }],
      model,
      params,
      idempotency,
    });
    return sendEvents(c, services, run, run.isNew ? 0 : cursor);
  });

  app.get('/v1/runs/:id/events', async (c) => {
    const user = await userOf(c, { allowCookie: true });
    return sendEvents(c, services, await relay.findRun(user, idParam(c, 'run')), cursorOf(c));
  });

  app.get('/v1/runs/:id', async (c) => c.json(toRunInfo(await relay.getRun(await userOf(c), idParam(c, 'run')))));

  app.post('/v1/runs/:id/cancel', async (c) => {
    const user = await userOf(c);
    const run = await relay.findRun(user, idParam(c, 'run'));
    await relay.stop(run);
    const info = toRunInfo(await relay.getRun(user, run.id));
    return c.json(info, info.status === 'running' ? 202 : 200);
  });
}

async function sendEvents(
  c: RequestContext,
  { relay, streams }: Services,
  run: RunState,
  cursor: number,
): Promise<Response> {
  // This is how an EventSource is told not to reconnect.
  if (cursor === run.lastSeq) return c.body(null, 204);
  await relay.admitReader(run, cursor);
  const stream = streams.open(c.env.outgoing, headersOf(run));
  const reader = relay.read(run, cursor, {
    write: (slice) => stream.write(framesOf(slice)),
    // A stream that just ends makes its client resume.
    end: (error) =>
      stream.end(
        error && error.code !== 'truncated' ? encodeSse({ data: serialiseEvent({ type: 'error', error }) }) : '',
      ),
  });
  stream.onClose(() => reader.close());
  return RESPONSE_ALREADY_SENT;
}

// A slice goes to all of its readers in a row, so one entry is cache enough.
let lastSlice: Slice | undefined;
let lastFrames = '';

function framesOf(slice: Slice): string {
  if (slice === lastSlice) return lastFrames;
  lastSlice = slice;
  lastFrames = '';
  let seq = slice.firstSeq;
  for (const event of slice.events) lastFrames += `id: ${seq++}\ndata: ${event}\n\n`;
  return lastFrames;
}

function cursorOf(c: RequestContext): number {
  const header = c.req.header('last-event-id');
  const cursor = header || c.req.query('after') || '0';
  if (!/^\d{1,15}$/.test(cursor)) throw badRequest(header ? 'Last-Event-ID' : 'after', 'must be the id of an event');
  return Number(cursor);
}

function toRunInfo({ id, sessionId, model, status, answer, error, createdAt, endedAt, timing }: AnsweredRun): RunInfo {
  return { id, session_id: sessionId, model, status, answer, error, created_at: createdAt, ended_at: endedAt, timing };
}
