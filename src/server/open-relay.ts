import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { demoSqlProducer } from '../nl2sql/service/demo.ts';
import { openNl2sql } from '../nl2sql/service/service.ts';
import { createDispatcher } from '../providers/dispatcher.ts';
import { type Model, Models } from '../providers/models.ts';
import { Relay } from '../runs/relay.ts';
import { openStore } from '../store/store.ts';
import { Allowances } from './allowances.ts';
import { createAuthenticator } from './auth.ts';
import type { Context } from './context.ts';
import { Driver } from './driver.ts';
import { HttpService } from './http.ts';
import type { Settings } from './options.ts';
import { requestPacer } from './pacing.ts';
import { Rules } from './rules.ts';
import { Telemetry } from './telemetry.ts';
import type { Transport } from './transport.ts';
import { declineUpgrade, isWebSocket } from './upgrade.ts';
import { Sockets } from './websocket/sockets.ts';

/** A relay behind its adapters. */
export interface Host {
  serve(transport: Transport): void;
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** Does work for the application's own code. */
  call<T>(work: (context: Context) => Promise<T>): Promise<T>;
  /** Calling it again ends the wait for the runs under way. */
  close(): Promise<void>;
}

export interface OpenRelay extends Host {
  /** Whether it has no run and no reader. */
  isIdle(): boolean;
}

/** Opens the store, and puts a relay's parts together. */
export async function openRelay(settings: Settings): Promise<OpenRelay> {
  const { drainMs, heartbeatMs } = settings.limits;
  const telemetry = new Telemetry(settings);
  const dispatcher = createDispatcher();
  const models = new Models(settings.models, settings.defaultModel, dispatcher, settings.policy);
  const forSql = models.get(settings.nl2sql.model) as Model;
  const sqlProducer = Object.keys(settings.models).length === 0 ? demoSqlProducer : forSql.producer;
  const nl2sql = await openNl2sql(settings.catalogs, settings.nl2sql, sqlProducer, telemetry);
  const relay = await openStore(settings.store)
    .then((store) => Relay.start(store, settings.limits, telemetry))
    .catch((error: unknown) => nl2sql.close().then(() => Promise.reject(error)));
  const allowances = new Allowances(settings);
  const context: Context = {
    relay,
    models,
    nl2sql: { pipelines: nl2sql.pipelines, modelName: forSql.name },
    settings,
    allowances,
    telemetry,
    driver: new Driver(relay, allowances, telemetry, heartbeatMs, new Rules(settings.beforeRun, models, telemetry)),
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
    serve: (transport) => requestPacer.admit(() => void http.serve(transport)),
    upgrade: (request, socket, head) =>
      isWebSocket(request) ? sockets.upgrade(request, socket, head) : declineUpgrade(request),
    call: async (work) => work(context),
    isIdle: () => relay.load.runs + relay.load.readers === 0,
    close(): Promise<void> {
      if (closing) hurry.abort();
      closing ??= close();
      return closing;
    },
  };
}
