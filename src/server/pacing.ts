/** Spreads a burst of small tasks over ticks of the event loop, in order, so that tokens keep flowing between them. */
export class Pacer {
  readonly #perTick: number;
  readonly #waiting: (() => void)[] = [];
  #taken = 0;

  constructor(perTick: number) {
    this.#perTick = perTick;
  }

  /** Runs the task at once if this tick has room for it. */
  admit(task: () => void): void {
    if (this.#taken === this.#perTick) {
      this.#waiting.push(task);
      return;
    }
    if (this.#taken++ === 0) setImmediate(this.#nextTick);
    task();
  }

  readonly #nextTick = (): void => {
    this.#taken = 0;
    for (const task of this.#waiting.splice(0, this.#perTick)) this.admit(task);
  };
}

// The event loop belongs to the process, so all its relays share these. Each allows a few milliseconds of work a tick.

export const requestPacer: Pacer = new Pacer(16);
/** For the chunks of large bodies and messages. Left alone, Node reads up to 2 MiB from every busy socket in each tick. */
export const chunkPacer: Pacer = new Pacer(8);
