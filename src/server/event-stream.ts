import { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { SSE_HEADERS } from '../sse/encode.ts';

// No blank line follows: OpenAI's Python SDK crashes on one once it has seen an id.
const HEARTBEAT = ': keep-alive\n';
const MAX_DIRECT_LENGTH = 4096;
const MAX_STALL_MS = 300_000;

/** One SSE response, written straight to Node. */
export class EventStream {
  /** Ticks of the heartbeat since the last write that the client took. */
  quietTicks = 0;
  readonly response: ServerResponse;
  /** Set where chunks may bypass the response: `response.write` makes four writes of each, and then gathers them. */
  readonly #socket: Socket | undefined;
  #onDrained: (() => void) | undefined = undefined;

  constructor(response: ServerResponse) {
    this.response = response;
    // HTTP/2, HEAD, a pipelined request and middleware that wraps `write` all need the response's own way.
    const isPlain = response.chunkedEncoding && response.write === ServerResponse.prototype.write;
    this.#socket = (isPlain && response.socket) || undefined;
    const wake = (): void => {
      this.quietTicks = 0;
      this.#onDrained?.();
    };
    response.on('drain', wake).on('close', wake);
  }

  /** Returns a promise if the client has fallen behind. */
  write(frames: string): Promise<void> | undefined {
    // Events that a door leaves out must not hold back its heartbeat.
    if (frames === '') return undefined;
    this.quietTicks = 0;
    const socket = this.#socket;
    // Only the response reports a drain, so it takes over once the client lags.
    if (socket?.writableLength === 0 && socket.writable && frames.length < MAX_DIRECT_LENGTH) {
      socket.write(`${Buffer.byteLength(frames).toString(16)}\r\n${frames}\r\n`);
      return undefined;
    }
    if (this.response.write(frames) || this.response.destroyed) return undefined;
    return new Promise((resolve) => {
      this.#onDrained = resolve;
    });
  }

  beat(): void {
    void this.write(HEARTBEAT);
  }

  end(frames?: string): void {
    this.response.end(frames);
  }

  /** Also when the client has gone already. */
  onClose(listener: () => void): void {
    if (this.response.closed) listener();
    else this.response.once('close', listener);
  }
}

/** Opens streams, and keeps the quiet ones alive from one timer. */
export class EventStreams {
  readonly #open = new Set<EventStream>();
  readonly #timer: NodeJS.Timeout;

  constructor(heartbeatMs: number) {
    const tickMs = heartbeatMs / 3;
    this.#timer = setInterval(() => this.#tick(MAX_STALL_MS / tickMs), tickMs).unref();
  }

  open(response: ServerResponse, headers: Record<string, string>): EventStream {
    response.writeHead(200, { ...SSE_HEADERS, ...headers });
    response.flushHeaders();
    const stream = new EventStream(response);
    this.#open.add(stream);
    stream.onClose(() => this.#open.delete(stream));
    return stream;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #tick(maxStalledTicks: number): void {
    for (const stream of this.#open) {
      const { response } = stream;
      stream.quietTicks++;
      if (response.writableNeedDrain || response.writableEnded) {
        // It can resume from its cursor.
        if (stream.quietTicks > maxStalledTicks) response.destroy();
      } else if (stream.quietTicks >= 3) {
        stream.beat();
      }
    }
  }
}
