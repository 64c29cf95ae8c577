import { useLayoutEffect, useReducer } from 'preact/hooks';

/** State that lives outside the components. They hear of changes once a frame, however fast tokens come. */
export class Store {
  readonly #listeners = new Set<() => void>();
  #isScheduled = false;

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  protected changed(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      for (const listener of this.#listeners) listener();
    });
  }
}

/** Renders the component again whenever the store changes. */
export function useStore<S extends Store>(store: S): S {
  const [, refresh] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => store.subscribe(refresh), [store]);
  return store;
}
