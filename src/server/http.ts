import { asString, type JsonObject } from '../core/json.ts';
import type { User } from '../core/user.ts';
import type { BodyRules, Call, ErrorShape, Reading, Reply, Route } from '../doors/door.ts';
import { nativeShape, RequestError } from '../doors/request-error.ts';
import { type Claim, STRANGER } from './budget.ts';
import type { Context } from './context.ts';
import { idempotencyOf } from './idempotency.ts';
import { checkSource, corsHeaders } from './origins.ts';
import { adopt, overBudget, parseJsonBody, parseJsonOrForm, receive } from './request-body.ts';
import { type Responder, Responders } from './responder.ts';
import { Routes } from './routes.ts';
import { type Trace, traceOf } from './trace.ts';
import type { Transport } from './transport.ts';

/** One request on its way through the server. */
interface Visit {
  transport: Transport;
  responder: Responder;
  trace: Trace;
  path: string;
}

const NO_BODY: JsonObject = {};

/** Takes an HTTP request to its door: checks its source, finds its user, reads its body, and sends the response. */
export class HttpService {
  readonly #context: Context;
  readonly #routes: Routes;
  readonly #responders: Responders;

  constructor(context: Context) {
    this.#context = context;
    this.#routes = new Routes(context);
    this.#responders = new Responders(context.settings.limits.heartbeatMs);
  }

  async serve(transport: Transport): Promise<void> {
    const [path = ''] = transport.url.split('?', 1);
    if (this.#probe(transport, path)) return;
    const visit = this.#begin(transport, path);
    const { responder } = visit;
    const target = this.#routes.find(transport.method, path);
    try {
      checkSource(transport, this.#context.settings, transport.sender.caller);
      if (transport.method === 'OPTIONS') return responder.reply(204);
      if (target === undefined) throw noRoute();
      if (target.errorShape) return await this.#answer(visit, target.route, target.id);
      const { status, body, headers } = await target.route.serve(target.id, transport);
      responder.reply(status, body, headers);
    } catch (thrown) {
      this.#refuse(visit, thrown, target?.errorShape ?? nativeShape);
    }
  }

  close(): void {
    this.#responders.close();
  }

  /** These come before the checks and the log: an orchestrator calls them often, and from outside. */
  #probe(transport: Transport, path: string): boolean {
    const { relay, settings } = this.#context;
    const isReadiness = path === `${settings.basePath}/readyz`;
    if (!isReadiness && path !== `${settings.basePath}/healthz`) return false;
    const body = JSON.stringify({ status: isReadiness ? relay.status : 'ok' });
    transport.reply(isReadiness && relay.status !== 'ready' ? 503 : 200, { 'Content-Type': 'application/json' }, body);
    return true;
  }

  #begin(transport: Transport, path: string): Visit {
    const { settings, telemetry } = this.#context;
    const trace = traceOf(transport.headers);
    const startedAt = performance.now();
    const responder = this.#responders.add(transport, {
      'X-Request-ID': trace.requestId,
      'X-Content-Type-Options': 'nosniff',
      'Cache-Control': 'no-store',
      ...corsHeaders(transport, settings.corsOrigins),
    });
    responder.onClose(() => {
      const ms = Math.round(performance.now() - startedAt);
      telemetry.served(trace, { method: transport.method, path: path.slice(0, 256), status: responder.status, ms });
    });
    return { transport, responder, trace, path };
  }

  async #answer(visit: Visit, route: Route, id: string): Promise<void> {
    const { responder } = visit;
    const outcome = await this.#plan(visit, route, id);
    if (!('run' in outcome)) return responder.reply(outcome.status, JSON.stringify(outcome.json));
    Object.assign(responder.headers, outcome.headers, {
      'X-Run-ID': outcome.run.id,
      'X-Session-ID': outcome.run.sessionId,
    });
    return this.#context.driver.follow(outcome, responder);
  }

  /** Everything up to the response. The body is let go after it, unless a run was started. */
  async #plan(visit: Visit, route: Route, id: string): Promise<Reading | Reply> {
    const { allowances, driver } = this.#context;
    const { transport, responder, trace, path } = visit;
    const { user, body: early } = await this.#identify(transport, route);
    responder.onClose(allowances.enter(user.id));
    responder.chargeTo(allowances.outgoing, user.id);

    const claim = allowances.incoming.claim(user.id, () => transport.destroy());
    try {
      const body = early ?? (route.body ? await this.#read(transport, route.body, claim) : NO_BODY);
      const call: Call = {
        user,
        id,
        body,
        query: new URLSearchParams(transport.url.slice(path.length)),
        header: (name) => transport.headers[name]?.toString(),
        reserve(bytes: number): void {
          if (!responder.reserve(bytes)) throw overBudget();
        },
      };
      const { plan, idempotency } = await allowances.heavyWork.run(user.id, claim.bytes, async () => ({
        idempotency: route.body && idempotencyOf(call.header('idempotency-key'), path, body),
        plan: await route.parse(call),
      }));
      if ('start' in plan) return await driver.start(plan, { user, trace, idempotency, body, claim });
      // Until its first page has been read, a replay may turn out to be as large as its whole run.
      if ('run' in plan && plan.run.status !== 'running') call.reserve(plan.run.size);
      return plan;
    } finally {
      claim.release();
    }
  }

  /** Reads the body only if the token may be in it. */
  async #identify(
    transport: Transport,
    { body: rules, allowCookie }: Route,
  ): Promise<{ user: User; body?: JsonObject }> {
    const { allowances, authenticate, settings } = this.#context;
    const { sender, headers } = transport;
    const isSettled = sender.caller !== undefined && (Boolean(sender.caller.user) || !settings.jwt);
    if (!rules?.allowToken || headers.authorization || isSettled)
      return { user: await authenticate({ ...sender, allowCookie }) };
    const claim = allowances.incoming.claim(STRANGER, () => transport.destroy());
    const { token, ...body } = await this.#read(transport, rules, claim).finally(() => claim.release());
    return { user: await authenticate({ ...sender, token: asString(token) || undefined }), body };
  }

  async #read(transport: Transport, { maxBytes = Infinity, allowForm }: BodyRules, claim: Claim): Promise<JsonObject> {
    const { allowances, settings } = this.#context;
    const source = transport.body();
    const limit = Math.min(maxBytes, settings.limits.maxRequestBytes);
    const body =
      'parsed' in source
        ? adopt(source.parsed, transport, limit, claim)
        : await receive(source, transport, limit, claim);
    if (!Buffer.isBuffer(body)) return body;
    return allowances.heavyWork.run(claim.owner, body.length, () =>
      allowForm ? parseJsonOrForm(body, transport.headers['content-type']) : parseJsonBody(body),
    );
  }

  #refuse({ responder, trace }: Visit, thrown: unknown, errorShape: ErrorShape): void {
    const error = this.#context.driver.explain(thrown, trace);
    if (responder.status !== undefined) {
      responder.destroy();
      return;
    }
    const { status } = error;
    const body = errorShape(error);
    const headers = {
      'Content-Type': typeof body === 'string' ? 'text/plain; charset=utf-8' : 'application/json',
      ...((status === 429 || status === 503) && { 'Retry-After': '1' }),
      ...(status === 401 && { 'WWW-Authenticate': 'Bearer' }),
      // What is left of the body would otherwise have to be read, and a relay that is going takes no more requests.
      ...((status === 413 || this.#context.relay.status === 'draining') && { Connection: 'close' }),
      ...error.headers,
    };
    responder.send(status, typeof body === 'string' ? body : JSON.stringify(body), headers);
  }
}

function noRoute(): RequestError {
  return new RequestError(404, 'not_found', 'There is no such route. The setting "doors" says which are served.');
}
