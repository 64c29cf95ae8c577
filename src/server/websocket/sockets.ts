import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { RequestError } from '../../doors/request-error.ts';
import type { Context } from '../context.ts';
import { checkOrigin, checkSource } from '../origins.ts';
import { RESTARTING } from './channel.ts';
import { Connection } from './connection.ts';
import { LargeStrangers } from './large-strangers.ts';

/** A slow client's pong waits behind what it has not read yet. */
const MIN_PATIENCE_MS = 60_000;

/** `GET /ws`: accepts sockets, and pings them. */
export class Sockets {
  readonly #context: Context;
  readonly #server: WebSocketServer;
  readonly #answeredAt = new Map<WebSocket, number>();
  readonly #strangers = new LargeStrangers();
  readonly #timer: NodeJS.Timeout;

  constructor(context: Context) {
    const { maxRequestBytes, heartbeatMs } = context.settings.limits;
    this.#context = context;
    // The connection answers pings itself, so that pongs cannot pile up for a client that does not read.
    this.#server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: maxRequestBytes,
      autoPong: false,
    });
    this.#timer = setInterval(() => this.#ping(Math.max(3 * heartbeatMs, MIN_PATIENCE_MS)), heartbeatMs).unref();
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    try {
      this.#check(request);
    } catch (error) {
      const { status, message } = error as RequestError;
      stream.on('error', () => {});
      stream.end(`HTTP/1.1 ${status} Refused\r\nConnection: close\r\n\r\n${message}`, () => stream.destroy());
      return;
    }
    this.#server.handleUpgrade(request, stream, head, (socket) => {
      new Connection(socket, request, this.#context, this.#strangers).listen(stream);
      this.#answeredAt.set(socket, performance.now());
      socket.on('pong', () => this.#answeredAt.set(socket, performance.now()));
      socket.on('close', () => this.#answeredAt.delete(socket));
      // It closes after every error.
      socket.on('error', () => {});
    });
  }

  close(): void {
    clearInterval(this.#timer);
    for (const socket of this.#answeredAt.keys()) socket.close(RESTARTING);
  }

  #check({ url, headers, socket }: IncomingMessage): void {
    const { settings, relay } = this.#context;
    if (!settings.doors.includes('websocket') || url?.split('?')[0] !== `${settings.basePath}/ws`) {
      throw new RequestError(404, 'not_found', 'There is no WebSocket here. The door "websocket" has one at /ws.');
    }
    if (relay.status === 'draining') throw new RequestError(503, 'unavailable', 'This instance is shutting down');
    const source = { headers, remoteAddress: socket.remoteAddress };
    checkSource(source, settings);
    // CORS does not cover WebSockets.
    checkOrigin(source, settings.corsOrigins);
  }

  #ping(patienceMs: number): void {
    for (const [socket, answeredAt] of this.#answeredAt) {
      if (performance.now() - answeredAt > patienceMs) socket.terminate();
      else socket.ping();
    }
  }
}
