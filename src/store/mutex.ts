const ignore = (): void => {};

/** Runs work one piece at a time, in the order in which it came. */
export class Mutex {
  #last: Promise<void> = Promise.resolve();

  hold<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.then(ignore, ignore);
    return result;
  }
}
