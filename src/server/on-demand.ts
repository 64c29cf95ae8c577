import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { reasonOf } from '../core/reason.ts';
import { nativeShape, RequestError } from '../doors/request-error.ts';
import type { Context } from './context.ts';
import type { Host, OpenRelay } from './open-relay.ts';
import type { Transport } from './transport.ts';

const REST_CHECK_MS = 5000;

/** A relay that opens when it is first used. If it may rest, it closes while unused, and opens again when it is needed. */
export class OnDemand implements Host {
  readonly #open: () => Promise<OpenRelay>;
  readonly #mayRest: () => boolean;
  #relay: Promise<OpenRelay> | undefined = undefined;
  #timer: NodeJS.Timeout | undefined = undefined;
  /** Requests, sockets and calls that are open. */
  #uses = 0;
  #wasUsed = false;
  #isClosed = false;

  constructor(open: () => Promise<OpenRelay>, mayRest: () => boolean = () => false) {
    this.#open = open;
    this.#mayRest = mayRest;
  }

  serve(transport: Transport): void {
    transport.onClose(this.#use());
    this.#opened().then(
      (relay) => relay.serve(transport),
      (error: unknown) => {
        // A relay that has not opened has no log of its own.
        console.error(`tokenwire: ${reasonOf(error)}`);
        const body = JSON.stringify(nativeShape(unavailable()));
        transport.reply(503, { 'Content-Type': 'application/json', 'Retry-After': '1' }, body);
      },
    );
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.once('close', this.#use()).on('error', () => {});
    this.#opened().then(
      (relay) => relay.upgrade(request, socket, head),
      () => socket.destroy(),
    );
  }

  call<T>(work: (context: Context) => Promise<T>): Promise<T> {
    return this.#opened()
      .then((relay) => relay.call(work))
      .finally(this.#use());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await (await this.#relay?.catch(() => undefined))?.close();
  }

  /** Call the result when the use ends. */
  #use(): () => void {
    this.#uses++;
    return () => {
      this.#uses--;
      this.#wasUsed = true;
    };
  }

  #opened(): Promise<OpenRelay> {
    if (this.#relay === undefined && this.#isClosed) return Promise.reject(unavailable());
    this.#relay ??= this.#open().then(
      (relay) => {
        if (!this.#isClosed) this.#timer = setInterval(() => this.#restIfUnused(relay), REST_CHECK_MS).unref();
        return relay;
      },
      (error: unknown) => {
        this.#relay = undefined;
        throw error;
      },
    );
    return this.#relay;
  }

  #restIfUnused(relay: OpenRelay): void {
    const isNeeded = this.#wasUsed || this.#uses > 0 || !relay.isIdle() || !this.#mayRest();
    this.#wasUsed = false;
    if (isNeeded) return;
    clearInterval(this.#timer);
    this.#relay = undefined;
    // Its lease runs out by itself if the store cannot be told.
    relay.close().catch(() => {});
  }
}

function unavailable(): RequestError {
  return new RequestError(503, 'unavailable', 'The relay is not open');
}
