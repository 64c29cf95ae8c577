import type { ServerResponse } from 'node:http';
import { SSE_HEADERS } from '../sse/encode.ts';

// No blank line follows: OpenAI's Python SDK crashes on one once it has seen an id.
const HEARTBEAT = ': keep-alive\n';
const MAX_STALL_MS = 300_000;

/** One SSE response, written straight to Node. */
export class EventStream {
  /** Ticks of the heartbeat since the last write that the client took. */
  quietTicks = 0;
  readonly response: ServerResponse;
  #onDrained: (() => void) | undefined = undefined;

  constructor(response: ServerResponse) {
    this.response = response;
    const wake = (): void => {
      this.quietTicks = 0;
      this.#onDrained?.();
    };
    response.on('drain', wake).on('close', wake);
  }

  /** Returns a promise if the client has fallen behind. */
  write(frames: string): Promise<void> | undefined {
    this.quietTicks = 0;
    if (this.response.write(frames) || this.response.destroyed) return undefined;
    return new Promise((resolve) => {
      this.#onDrained = resolve;
    });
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
        stream.quietTicks = 0;
        response.write(HEARTBEAT);
      }
    }
  }
}
