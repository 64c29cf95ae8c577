import { Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { App, RequestContext, Services } from './context.ts';
import { mountAiSdk } from '../doors/ai-sdk/door.ts';
import { mountChatFrames } from '../doors/chat-frames/door.ts';
import { mountNl2sql } from '../doors/nl2sql/door.ts';
import { mountOpenai } from '../doors/openai/door.ts';
import { mountRuns } from '../doors/runs/door.ts';
import { mountSessions } from '../doors/runs/sessions.ts';
import { expectedError, HttpError, unexpectedError } from './http-error.ts';
import { checkSource, setCorsHeaders } from './origins.ts';
import { mountPage } from './page.ts';
import type { Telemetry } from './telemetry.ts';
import { traceOf } from './trace.ts';

export function createApp(services: Services, telemetry: Telemetry): App {
  const { relay, settings } = services;
  const root: App = new Hono();
  const app = root.basePath(settings.basePath);

  // These come before the checks and the log: an orchestrator calls them often, and from outside.
  app.get('/healthz', (c) => c.json({ status: 'ok' }));
  app.get('/readyz', (c) => c.json({ status: relay.status }, relay.status === 'ready' ? 200 : 503));

  app.use(async (c, next) => {
    const { incoming, outgoing } = c.env;
    const trace = traceOf(incoming.headers);
    const startedAt = performance.now();
    c.set('trace', trace);
    outgoing.setHeader('X-Request-ID', trace.requestId);
    outgoing.setHeader('X-Content-Type-Options', 'nosniff');
    outgoing.setHeader('Cache-Control', 'no-store');
    setCorsHeaders(incoming, outgoing, settings.corsOrigins);
    outgoing.once('close', () => {
      const fields = { method: incoming.method, path: c.req.path.slice(0, 256), status: outgoing.statusCode };
      telemetry.logger.info({ ...idsOf(c), ...fields, ms: Math.round(performance.now() - startedAt) }, 'Request');
    });
    checkSource(incoming, settings);
    return incoming.method === 'OPTIONS' ? c.body(null, 204) : next();
  });

  app.get('/metrics', async (c) =>
    c.text(await telemetry.metrics(relay.load), 200, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' }),
  );
  mountPage(app);
  for (const mount of [mountRuns, mountSessions, mountChatFrames, mountOpenai, mountAiSdk, mountNl2sql])
    mount(app, services);

  const onError = (thrown: unknown, c: RequestContext): Response => {
    const expected = expectedError(thrown);
    if (expected === undefined) telemetry.trouble('A request failed', thrown, idsOf(c));
    const error = expected ?? unexpectedError(thrown);
    const { status, code, message, details } = error;
    if ((status === 429 || status === 503) && !c.res.headers.has('Retry-After')) c.header('Retry-After', '1');
    if (status === 401) c.header('WWW-Authenticate', 'Bearer');
    // What is left of the body would otherwise have to be read, and a relay that is going takes no more requests.
    if (status === 413 || relay.status === 'draining') c.header('Connection', 'close');
    const body = c.get('errorShape')?.(error) ?? { error: { code, message, ...details } };
    const sent = status as ContentfulStatusCode;
    return typeof body === 'string' ? c.text(body, sent) : c.json(body, sent);
  };
  root.onError(onError);
  root.notFound((c) =>
    onError(new HttpError(404, 'not_found', 'There is no such route. Start with POST /v1/runs.'), c),
  );
  return root;
}

function idsOf(c: RequestContext): object {
  const trace = c.get('trace');
  return { request_id: trace?.requestId, trace_id: trace?.traceId };
}
