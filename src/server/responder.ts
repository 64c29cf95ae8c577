import { SSE_HEADERS } from '../sse/encode.ts';
import { type Budget, type Claim, FREE_BYTES } from './budget.ts';
import type { Channel } from './follower.ts';
import { overBudget } from './request-body.ts';
import type { Transport } from './transport.ts';

// No blank line follows: OpenAI's Python SDK crashes on one once it has seen an id.
const HEARTBEAT = ': keep-alive\n';
const TICKS_PER_BEAT = 3;
/** Five minutes, at the default heartbeat. */
const MAX_STALLED_BEATS = 20;
const JSON_TYPE = { 'Content-Type': 'application/json' };

/** Writes one HTTP response, and counts what its client has not taken yet against the budget for bytes going out. */
export class Responder implements Channel {
  /** They go with whatever response is sent. */
  readonly headers: Record<string, string>;
  status: number | undefined = undefined;
  readonly #transport: Transport;
  #claim: Claim | undefined = undefined;
  /** Whether the client has yet to take what was last written. */
  #isWaiting = false;
  #isStreaming = false;
  #quietTicks = 0;

  constructor(transport: Transport, headers: Record<string, string>) {
    this.#transport = transport;
    this.headers = headers;
  }

  chargeTo(budget: Budget, owner: string): void {
    const claim = budget.claim(owner, () => this.destroy());
    this.#claim = claim;
    this.onClose(() => {
      claim.release();
      // A reply may still be made for a client that has gone, and nothing would release what it reserved.
      this.#claim = undefined;
    });
  }

  reserve(bytes: number): boolean {
    return this.#claim?.resize(bytes) ?? true;
  }

  /** Sends a whole response, or throws a 429. */
  reply(status: number, body?: string | Uint8Array, headers: Record<string, string> = body ? JSON_TYPE : {}): void {
    if (!this.reserve(body ? Buffer.byteLength(body) : 0)) throw overBudget();
    this.send(status, body, headers);
  }

  /** Sends a whole response whatever the budget says, as a refusal must be. */
  send(status: number, body: string | Uint8Array | undefined, headers: Record<string, string>): void {
    this.status = status;
    this.#isWaiting = true;
    this.#transport.reply(status, { ...this.headers, ...headers }, body);
  }

  open(): void {
    this.status = 200;
    this.#isStreaming = true;
    this.#transport.open({ ...this.headers, ...SSE_HEADERS });
  }

  write(frames: string): Promise<void> | undefined {
    // Events that a door leaves out must not hold back its heartbeat.
    if (frames === '') return void this.reserve(0);
    this.#quietTicks = 0;
    if (!this.reserve(frames.length < FREE_BYTES / 4 ? 0 : Buffer.byteLength(frames))) return void this.destroy();
    const drained = this.#transport.write(frames);
    if (drained === undefined) return void this.reserve(0);
    this.#isWaiting = true;
    return drained.then(() => {
      this.#isWaiting = !this.#isStreaming;
      this.#quietTicks = 0;
      this.reserve(0);
    });
  }

  beat(): void {
    void this.write(HEARTBEAT);
  }

  end(): void {
    this.#isStreaming = false;
    this.#isWaiting = true;
    this.#transport.end();
  }

  destroy(): void {
    this.#transport.destroy();
  }

  onClose(listener: () => void): void {
    this.#transport.onClose(listener);
  }

  tick(): void {
    if (this.status === undefined) return;
    this.#quietTicks++;
    // A stalled client can resume from its cursor.
    if (this.#isWaiting && this.#quietTicks > MAX_STALLED_BEATS * TICKS_PER_BEAT) this.destroy();
    else if (!this.#isWaiting && this.#quietTicks >= TICKS_PER_BEAT) this.beat();
  }
}

/** Keeps quiet streams alive and drops stalled clients, all from one timer. */
export class Responders {
  readonly #open = new Set<Responder>();
  readonly #timer: NodeJS.Timeout;

  constructor(heartbeatMs: number) {
    const tick = (): void => {
      for (const responder of this.#open) responder.tick();
    };
    this.#timer = setInterval(tick, heartbeatMs / TICKS_PER_BEAT).unref();
  }

  add(transport: Transport, headers: Record<string, string>): Responder {
    const responder = new Responder(transport, headers);
    this.#open.add(responder);
    responder.onClose(() => this.#open.delete(responder));
    return responder;
  }

  close(): void {
    clearInterval(this.#timer);
  }
}
