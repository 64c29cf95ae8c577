import type { Failure } from '../core/stream-error.ts';
import { positive } from '../sse/limit.ts';

export interface Timeouts {
  /** How long to wait for any byte. Default 60 s. */
  idleTimeoutMs?: number;
  /** How long to put up with nothing but keep-alives. Default 10 minutes. */
  keepAliveTimeoutMs?: number;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Times the waits for a server. It notes the time of each read, because resetting a timer costs more than a token. */
export class Watchdog {
  readonly #idleMs: number;
  readonly #keepAliveMs: number;
  readonly #onTimeout: (failure: Failure) => void;
  #timer: ReturnType<typeof setTimeout> | undefined = undefined;
  #isWaiting = false;
  #waitingSince = 0;
  #progressAt = 0;

  constructor(timeouts: Timeouts, onTimeout: (failure: Failure) => void) {
    this.#idleMs = positive('idleTimeoutMs', timeouts.idleTimeoutMs ?? 60_000);
    this.#keepAliveMs = positive('keepAliveTimeoutMs', timeouts.keepAliveTimeoutMs ?? 600_000);
    this.#onTimeout = onTimeout;
  }

  wait(hasProgressed: boolean): void {
    this.#isWaiting = true;
    // Rounded, because V8 allocates a heap number for every fraction stored here.
    this.#waitingSince = Math.ceil(performance.now());
    if (hasProgressed) this.#progressAt = this.#waitingSince;
    if (this.#timer === undefined) this.#arm(Math.min(this.#idleMs, this.#keepAliveMs));
  }

  /** Stops the clock until the next `wait`, so that a slow consumer is not taken for a silent server. */
  rest(): void {
    this.#isWaiting = false;
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #arm(delayMs: number): void {
    this.#timer = setTimeout(() => this.#check(), Math.min(delayMs, MAX_TIMER_MS));
  }

  #check(): void {
    this.#timer = undefined;
    if (!this.#isWaiting) return;
    const now = performance.now();
    const idleLeft = this.#waitingSince + this.#idleMs - now;
    const keepAliveLeft = this.#progressAt + this.#keepAliveMs - now;
    if (idleLeft <= 0) this.#timeOut('nothing', this.#idleMs);
    else if (keepAliveLeft <= 0) this.#timeOut('only keep-alives', this.#keepAliveMs);
    else this.#arm(Math.min(idleLeft, keepAliveLeft));
  }

  #timeOut(what: string, ms: number): void {
    this.#onTimeout({ code: 'timeout', message: `The server sent ${what} for ${ms / 1000} s` });
  }
}
