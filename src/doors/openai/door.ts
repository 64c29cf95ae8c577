import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { z } from 'zod';
import type { StreamEvent } from '../../core/events.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { RunState } from '../../store/records.ts';
import type { App, RequestContext, Services } from '../../server/context.ts';
import type { EventStream } from '../../server/event-stream.ts';
import { badRequest, type ErrorShape, HttpError } from '../../server/http-error.ts';
import { readJson, validate } from '../../server/request-body.ts';
import { eventOutlet, follow, headersOf, jsonFrame } from '../../server/run-stream.ts';
import { idempotencyOf, messages } from '../fields.ts';
import { callStyleOf } from './choice.ts';
import { Completion } from './completion.ts';

const completionRequest = z.looseObject({
  model: z.string().optional(),
  messages,
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().nullish() }).nullish(),
});

/** Gateways take these for where to send a request, and with which key. */
const ROUTING_FIELDS = ['api_base', 'base_url', 'api_key'];

const openaiError: ErrorShape = ({ status, code, message, details }) => {
  const type = status === 429 ? 'rate_limit_error' : status < 500 ? 'invalid_request_error' : 'server_error';
  return { error: { message, type, code, param: details.field ?? null } };
};

/** OpenAI's Chat Completions. Each request is a run in a session of its own, cancelled if its client leaves. */
export function mountOpenai(app: App, services: Services): void {
  const { relay, models, settings, userOf } = services;

  app.get('/v1/models', async (c) => {
    c.set('errorShape', openaiError);
    await userOf(c);
    return c.json({
      object: 'list',
      data: models.names.map((id) => ({ id, object: 'model', created: 0, owned_by: 'tokenwire' })),
    });
  });

  app.post('/v1/chat/completions', async (c) => {
    c.set('errorShape', openaiError);
    const user = await userOf(c);
    const body = await readJson(c.env.incoming, settings.limits.maxRequestBytes);
    const { model: name, messages, stream, stream_options, ...params } = validate(completionRequest, body);
    const routing = ROUTING_FIELDS.find((field) => field in params);
    if (routing) throw badRequest(routing, "cannot be set by a client: it comes from the relay's settings");
    const model = models.find(name, 404);
    const idempotency = idempotencyOf(c, body);
    // Clients that read the upstream's think tags today must go on getting them.
    const run = await relay.startRun({
      ...c.get('trace'),
      user,
      messages,
      model,
      params,
      idempotency,
      thinkTags: false,
    });
    await relay.admitReader(run, 0);
    const completion = new Completion(run.id, model.name, stream_options?.include_usage === true, callStyleOf(params));
    return stream ? sendChunks(c, services, run, completion) : sendWhole(c, services, run, completion);
  });
}

/** Holds the headers back until the first piece or the first heartbeat, so that an upstream's refusal keeps its status. */
function sendChunks(c: RequestContext, services: Services, run: RunState, completion: Completion): Promise<Response> {
  const { outgoing } = c.env;
  return new Promise((resolve, reject) => {
    let stream: EventStream | undefined;
    const open = (): EventStream => {
      clearTimeout(timer);
      resolve(RESPONSE_ALREADY_SENT);
      stream ??= services.streams.open(outgoing, headersOf(run));
      return stream;
    };
    const timer = setTimeout(() => open().beat(), services.settings.limits.heartbeatMs);
    const take = (events: StreamEvent[]): Promise<void> | undefined => {
      const first = events.find(({ type }) => type !== 'start');
      if (first === undefined) return undefined;
      if (stream === undefined && first.type === 'error') {
        clearTimeout(timer);
        reject(refusal(c, run, first.error));
        return undefined;
      }
      const frames = completion.chunksOf(events).map(jsonFrame).join('');
      const { ending } = completion;
      // The SDKs take a stream that just ends for a success.
      const failure = ending instanceof StreamError ? jsonFrame(openaiError(httpErrorOf(ending)) as object) : '';
      return (stream ?? open()).write(frames + (ending === 'finished' ? 'data: [DONE]\n\n' : failure));
    };
    follow(
      c,
      services,
      run,
      eventOutlet(take, () => stream?.end()),
      { stopsIfLeft: true },
    );
  });
}

function sendWhole(c: RequestContext, services: Services, run: RunState, completion: Completion): Promise<Response> {
  return new Promise((resolve, reject) => {
    const take = (events: StreamEvent[]): undefined => {
      completion.gather(events);
      const { ending } = completion;
      if (ending instanceof StreamError) reject(refusal(c, run, ending));
      else if (ending === 'finished') resolve(c.json(completion.whole(), 200, headersOf(run)));
    };
    follow(
      c,
      services,
      run,
      eventOutlet(take, () => {}),
      { stopsIfLeft: true },
    );
  });
}

function refusal(c: RequestContext, run: RunState, error: StreamError): HttpError {
  const refused = httpErrorOf(error);
  for (const [name, value] of Object.entries(headersOf(run))) c.header(name, value);
  if (error.retryAfterMs !== undefined) c.header('Retry-After', String(Math.ceil(error.retryAfterMs / 1000)));
  // The SDKs would repeat a request whose generation may already be billed.
  if (refused.status !== 429 && refused.status !== 503) c.header('x-should-retry', 'false');
  return refused;
}

function httpErrorOf({ status = 502, providerCode, code, message }: StreamError): HttpError {
  return new HttpError(status >= 400 && status <= 599 ? status : 502, providerCode ?? code, message);
}
