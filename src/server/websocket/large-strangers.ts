/** Gathering a larger message blocks the event loop for a noticeable time, before its token can be seen. */
const LARGE_BYTES = 1024 * 1024;
const SHUT_MS = 10_000;

/** Keeps callers with no token from having one large message after another gathered. It holds for all of a relay's sockets. */
export class LargeStrangers {
  #shutUntil = 0;

  /** Whether a socket that has not shown a valid token yet may go on with a message of this size. */
  admits(bytes: number): boolean {
    return bytes <= LARGE_BYTES || performance.now() >= this.#shutUntil;
  }

  /** Notes a message that turned out to have no valid token. */
  wasted(bytes: number): void {
    if (bytes > LARGE_BYTES) this.#shutUntil = performance.now() + SHUT_MS;
  }
}
