import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { demoSqlProducer } from '../nl2sql/service/demo.ts';
import { openNl2sql } from '../nl2sql/service/service.ts';
import { demoProducer } from '../providers/demo.ts';
import { createDispatcher } from '../providers/dispatcher.ts';
import { type Model, Models } from '../providers/models.ts';
import { Relay } from '../runs/relay.ts';
import { openStore } from '../store/store.ts';
import { Allowances } from './allowances.ts';
import { createAuthenticator } from './auth.ts';
import type { Context } from './context.ts';
import { Driver } from './driver.ts';
import { HttpService } from './http.ts';
import { NodeTransport } from './node-transport.ts';
import { hasAuth, type RelayOptions, toSettings } from './options.ts';
import { requestPacer } from './pacing.ts';
import { Telemetry } from './telemetry.ts';
import { declineUpgrade, isWebSocket } from './upgrade.ts';
import { Sockets } from './websocket/sockets.ts';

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
  const maxRunsPerUser = settings.limits.maxRunsPerUser ?? (hasAuth(settings) ? DEFAULT_RUNS_PER_USER : maxRuns);

  const telemetry = new Telemetry(settings);
  const dispatcher = createDispatcher();
  const models = new Models(settings.models, settings.defaultModel, dispatcher);
  const forSql = models.get(settings.nl2sql.model) as Model;
  const sqlProducer = forSql.producer === demoProducer ? demoSqlProducer : forSql.producer;
  const nl2sql = await openNl2sql(settings.catalogs, settings.nl2sql, sqlProducer, telemetry);
  const relay = await openStore(settings.store)
    .then((store) => Relay.start(store, { ...settings.limits, maxRunsPerUser }, telemetry))
    .catch((error: unknown) => nl2sql.close().then(() => Promise.reject(error)));
  const allowances = new Allowances(settings);
  const context: Context = {
    relay,
    models,
    nl2sql: { pipelines: nl2sql.pipelines, modelName: forSql.name },
    settings,
    allowances,
    telemetry,
    driver: new Driver(relay, allowances, telemetry, heartbeatMs),
    authenticate: createAuthenticator(settings, dispatcher, telemetry),
  };

  const http = new HttpService(context);
  const sockets = new Sockets(context);
  const hurry = new AbortController();
  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await relay.close(drainMs, hurry.signal);
    http.close();
    sockets.close();
    await Promise.all([dispatcher.destroy(), nl2sql.close(), telemetry.close()]);
  };
  return {
    handle: (request, response) => requestPacer.admit(() => void http.serve(new NodeTransport(request, response))),
    upgrade: (request, socket, head) =>
      isWebSocket(request) ? sockets.upgrade(request, socket, head) : declineUpgrade(request),
    close(): Promise<void> {
      if (closing) hurry.abort();
      closing ??= close();
      return closing;
    },
  };
}
