import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import { openNl2sql } from '../nl2sql/service/service.ts';
import { Relay } from '../runs/relay.ts';
import { openStore } from '../store/store.ts';
import { createApp } from './app.ts';
import { createAuthenticator } from './auth.ts';
import type { Services } from './context.ts';
import { WebSocketDoor } from './doors/websocket.ts';
import { EventStreams } from './event-stream.ts';
import { Models } from './models.ts';
import { type RelayOptions, toSettings } from './options.ts';
import { inTurns } from './pacing.ts';
import { Telemetry } from './telemetry.ts';

export interface RelayServer {
  /** A request listener for `node:http`, Express and the like. */
  handle(request: IncomingMessage, response: ServerResponse): void;
  /** A listener for the server's `upgrade` event, which serves `/ws`. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /**
   * Refuses new runs, and waits up to `limits.drainMs` for those under way before it interrupts them. Keep sending
   * requests to `handle` until it resolves. Calling it again ends the wait.
   */
  close(): Promise<void>;
}

const DEFAULT_RUNS_PER_USER = 8;

/** Opens the store and starts a relay, to be mounted in a Node server. */
export async function createRelay(options: RelayOptions = {}): Promise<RelayServer> {
  const settings = toSettings(options);
  const { maxRuns, drainMs, heartbeatMs } = settings.limits;
  const hasAuth = settings.jwt !== undefined || settings.authenticate !== undefined;
  const maxRunsPerUser = settings.limits.maxRunsPerUser ?? (hasAuth ? DEFAULT_RUNS_PER_USER : maxRuns);

  const telemetry = new Telemetry(settings);
  const models = new Models(settings);
  const nl2sql = await openNl2sql(settings.catalogs, settings.nl2sql, models.forSql.producer, telemetry);
  const relay = await openStore(settings.store)
    .then((store) => Relay.start(store, { ...settings.limits, maxRunsPerUser }, telemetry))
    .catch((error: unknown) => nl2sql.close().then(() => Promise.reject(error)));
  const authenticate = createAuthenticator(settings, telemetry);
  const services: Services = {
    relay,
    settings,
    authenticate,
    observer: telemetry,
    models,
    pipelines: nl2sql.pipelines,
    streams: new EventStreams(heartbeatMs),
    userOf: (c, { allowCookie } = {}) => authenticate({ request: c.env.incoming, allowCookie }),
  };

  const webSockets = new WebSocketDoor(services);
  const hurry = new AbortController();
  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await relay.close(drainMs, hurry.signal);
    services.streams.close();
    webSockets.close();
    await Promise.all([models.close(), nl2sql.close(), telemetry.close()]);
  };
  return {
    handle: inTurns(getRequestListener(createApp(services, telemetry).fetch, { overrideGlobalObjects: false })),
    upgrade: (request, socket, head) => webSockets.upgrade(request, socket, head),
    close(): Promise<void> {
      if (closing) hurry.abort();
      closing ??= close();
      return closing;
    },
  };
}
