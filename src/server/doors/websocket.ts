import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Services } from '../context.ts';
import { HttpError } from '../http-error.ts';
import { checkOrigin, checkSource } from '../origins.ts';
import { PushConnection, RESTARTING } from './websocket-connection.ts';

/** A slow client's pong waits behind what it has not read yet. */
const MIN_PATIENCE_MS = 60_000;

/** `GET /ws`: accepts sockets, and pings them. */
export class WebSocketDoor {
  readonly #services: Services;
  readonly #server: WebSocketServer;
  readonly #answeredAt = new Map<WebSocket, number>();
  readonly #timer: NodeJS.Timeout;

  constructor(services: Services) {
    const { maxRequestBytes, heartbeatMs } = services.settings.limits;
    this.#services = services;
    this.#server = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: maxRequestBytes });
    this.#timer = setInterval(() => this.#ping(Math.max(3 * heartbeatMs, MIN_PATIENCE_MS)), heartbeatMs).unref();
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const refusal = this.#refusalOf(request);
    if (refusal) {
      socket.on('error', () => {});
      socket.end(`HTTP/1.1 ${refusal.status} Refused\r\nConnection: close\r\n\r\n${refusal.message}`, () =>
        socket.destroy(),
      );
      return;
    }
    this.#server.handleUpgrade(request, socket, head, (client) => {
      const connection = new PushConnection(client, request, this.#services);
      this.#answeredAt.set(client, performance.now());
      client.on('pong', () => this.#answeredAt.set(client, performance.now()));
      client.on('message', (data) => connection.receive(data.toString()));
      // It closes after every error.
      client.on('error', () => {});
      client.on('close', () => {
        this.#answeredAt.delete(client);
        connection.close();
      });
    });
  }

  close(): void {
    clearInterval(this.#timer);
    for (const client of this.#answeredAt.keys()) client.close(RESTARTING);
  }

  #refusalOf(request: IncomingMessage): HttpError | undefined {
    const { settings, relay } = this.#services;
    if (request.url?.split('?')[0] !== `${settings.basePath}/ws`)
      return new HttpError(404, 'not_found', 'The WebSocket is at /ws');
    if (relay.status === 'draining') return new HttpError(503, 'unavailable', 'This instance is shutting down');
    try {
      checkSource(request, settings);
      // CORS does not cover WebSockets.
      checkOrigin(request, settings.corsOrigins);
      return undefined;
    } catch (error) {
      return error as HttpError;
    }
  }

  #ping(patienceMs: number): void {
    for (const [client, answeredAt] of this.#answeredAt) {
      if (performance.now() - answeredAt > patienceMs) client.terminate();
      else client.ping();
    }
  }
}
