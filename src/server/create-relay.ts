import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { UsageOptions, UsageReport } from '../core/relay-types.ts';
import { usageReport } from '../doors/runs/usage.ts';
import { checkedUserId } from './auth.ts';
import { type NodeRequest, type NodeResponse, transportOf } from './fastify.ts';
import { FetchTransport } from './fetch-transport.ts';
import { OnDemand } from './on-demand.ts';
import { type Host, openRelay } from './open-relay.ts';
import { type RelayOptions, toSettings } from './options.ts';
import { type StartedRun, type StartOptions, startRun } from './started-run.ts';
import type { Caller } from './transport.ts';

export interface RelayServer {
  /** A request listener for `node:http`, Express and Fastify. A caller's `user` takes the place of `authenticate`. */
  handle(request: NodeRequest, response: NodeResponse): void;
  handle(request: NodeRequest, response: NodeResponse, caller: Caller): void;
  /** A request handler for Next, Hono, Deno and the like. The user is the caller's, or else the JWT's. */
  fetch(request: Request): Promise<Response>;
  fetch(request: Request, caller: Caller): Promise<Response>;
  /** A listener for the server's `upgrade` event, which serves `/ws`. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** Starts a run, or rejects with a `RequestError`. */
  start(options: StartOptions): Promise<StartedRun>;
  /** Usage by day, user and model: everyone's, unless `userId` names one. */
  usage(options?: UsageOptions): Promise<UsageReport>;
  /** Stops a user's runs, and erases them with all the user's sessions. Their usage stays. */
  eraseUser(userId: string): Promise<void>;
  /**
   * Refuses new runs, and waits up to `limits.drainMs` for those under way before it interrupts them. Keep sending it
   * requests until it resolves. Calling it again ends the wait.
   */
  close(): Promise<void>;
}

/** The relay that was last created on each store. It is global, because a reload may load this module anew. */
const NEWEST = Symbol.for('tokenwire.newestRelays');

/** Opens the store and starts a relay, to be mounted in a server. */
export async function createRelay(options: RelayOptions = {}): Promise<RelayServer> {
  const host = await hostFor(options);
  return {
    handle(request: NodeRequest, response: NodeResponse, caller?: Caller): void {
      // Express passes its `next` function here.
      host.serve(transportOf(request, response, typeof caller === 'object' ? caller : undefined));
    },
    async fetch(request: Request, caller?: Caller): Promise<Response> {
      const transport = new FetchTransport(request, caller ?? {});
      host.serve(transport);
      return transport.response;
    },
    upgrade: (request, socket, head) => host.upgrade(request, socket, head),
    start: (options) => host.call((context) => startRun(context, options)),
    usage: (options) => host.call(({ relay }) => usageReport(relay.usage, options)),
    eraseUser: (id) => host.call(({ relay }) => relay.eraseUser(checkedUserId(id))),
    close: () => host.close(),
  };
}

async function hostFor(options: RelayOptions): Promise<Host> {
  // `next build` loads every route, often on a machine that has neither the store nor the secrets.
  if (process.env.NEXT_PHASE === 'phase-production-build')
    return new OnDemand(async () => openRelay(toSettings(options)));
  const settings = toSettings(options);
  if (process.env.NODE_ENV !== 'development' || settings.store === ':memory:') return openRelay(settings);

  // A development server creates a relay at each reload, and never closes the one before. That one may still be in use,
  // so it is only let rest, which frees its threads and connections.
  const shared = globalThis as { [NEWEST]?: Map<string, symbol> };
  shared[NEWEST] ??= new Map();
  const [newest, own] = [shared[NEWEST], Symbol()];
  const host = new OnDemand(
    () => openRelay(settings),
    () => newest.get(settings.store) !== own,
  );
  // A store that cannot be opened is reported now, as it is in production.
  await host.call(async () => newest.set(settings.store, own));
  return host;
}
