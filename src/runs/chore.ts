/** A task that runs on a timer and on demand, never twice at once. */
export class Chore {
  readonly #work: () => Promise<void>;
  readonly #onError: (error: unknown) => void;
  readonly #timer: NodeJS.Timeout;
  #running: Promise<void> | undefined = undefined;
  #isDue = false;
  #isStopped = false;
  #isFailing = false;

  /** `onError` hears only the first of several failures in a row. */
  constructor(intervalMs: number, work: () => Promise<void>, onError: (error: unknown) => void) {
    this.#work = work;
    this.#onError = onError;
    this.#timer = setInterval(() => this.run(), intervalMs);
  }

  /** Runs it now, or again right after the run that is under way. */
  run(): void {
    this.#isDue = !this.#isStopped;
    if (this.#isDue) this.#running ??= this.#loop();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#isStopped = true;
    this.#isDue = false;
    await this.#running;
  }

  async #loop(): Promise<void> {
    while (this.#isDue) {
      this.#isDue = false;
      await this.#work().then(
        () => {
          this.#isFailing = false;
        },
        (error: unknown) => {
          if (!this.#isFailing) this.#onError(error);
          this.#isFailing = true;
        },
      );
    }
    this.#running = undefined;
  }
}
