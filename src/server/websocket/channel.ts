import type { WebSocket } from 'ws';
import type { Budget, Claim } from '../budget.ts';
import type { Channel } from '../follower.ts';

/** Both close codes ask a client to connect again and resume. */
export const RESTARTING = 1012;
const OVERLOADED = 1013;

/** With this much unread, a socket's requests wait for their client. */
export const PAUSE_BYTES: number = 64 * 1024;

/** Frees what a socket holds at once, since a closing handshake would wait for a client that may never answer. */
export function drop(socket: WebSocket): void {
  socket.close(OVERLOADED);
  socket.terminate();
}

/** One request's part of a socket. Each line of its output is a message. */
export class SocketChannel implements Channel {
  readonly #socket: WebSocket;
  readonly #claim: Claim;
  readonly #closed = Promise.withResolvers<void>();
  #unsent: Promise<void> | undefined = undefined;

  constructor(socket: WebSocket, outgoing: Budget, owner: string) {
    this.#socket = socket;
    this.#claim = outgoing.claim(owner, () => drop(socket));
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  reserve(bytes: number): boolean {
    return this.#claim.resize(bytes);
  }

  write(lines: string): Promise<void> | undefined {
    const bytes = Buffer.byteLength(lines);
    if (!this.reserve(bytes)) return void this.destroy();
    const messages = lines.split('\n').slice(0, -1);
    // With a claim, or on a socket that lags, the last message says when all have left.
    const last = this.#claim.bytes > 0 || this.#socket.bufferedAmount > PAUSE_BYTES ? messages.pop() : undefined;
    for (const message of messages) this.#socket.send(message);
    if (last === undefined) return undefined;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#socket.send(Buffer.from(last), { binary: false }, () => resolve());
    this.#unsent = promise.then(() => this.#claim.release());
    return this.#unsent;
  }

  reply(_status: number, json: string): void {
    void this.write(`${json}\n`);
    this.close();
  }

  end(isCutOff: boolean): void {
    if (isCutOff) this.#socket.close(RESTARTING);
    this.close();
  }

  destroy(): void {
    drop(this.#socket);
  }

  /** The request is over, or its socket is. */
  close(): void {
    this.#closed.resolve();
    void Promise.resolve(this.#unsent).then(() => this.#claim.release());
  }

  onClose(listener: () => void): void {
    void this.closed.then(listener);
  }

  // A socket is open already, and has pings of its own.
  open(): void {}
  beat(): void {}
}
