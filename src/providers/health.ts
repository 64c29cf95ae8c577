import type { Cause } from './failures.ts';

/** More than one run's tries, so that a single prompt which crashes a model does not turn everyone away from it. */
const FAILURES_BEFORE_REST = 5;
const REST_MS = 30_000;
const THROTTLED_REST_MS = 1000;
const MAX_REST_MS = 300_000;

export interface Key {
  readonly value: string | undefined;
  restsUntil: number;
}

/**
 * What this process has lately seen of one upstream and its keys. One that rests is only asked after the others,
 * so resting never fails a run.
 */
export class Health {
  /** The one that has waited longest comes first. */
  readonly #keys: Set<Key>;
  #failuresInARow = 0;
  #restsUntil = 0;

  constructor(keys: (string | undefined)[]) {
    this.#keys = new Set(keys.map((value) => ({ value, restsUntil: 0 })));
  }

  get keepsFailing(): boolean {
    return this.#failuresInARow >= FAILURES_BEFORE_REST;
  }

  get isResting(): boolean {
    return performance.now() < this.#restsUntil || !this.#keys.values().some(isReady);
  }

  hasReadyKey(except: ReadonlySet<Key>): boolean {
    return this.#keys.difference(except).values().some(isReady);
  }

  /** The keys take turns. If all rest, it is the one whose rest ends first; if all are excepted, there is none. */
  takeKey(except: ReadonlySet<Key>): Key | undefined {
    const keys = [...this.#keys].filter((key) => !except.has(key));
    const key = keys.find(isReady) ?? keys.sort((a, b) => a.restsUntil - b.restsUntil)[0];
    if (key && this.#keys.delete(key)) this.#keys.add(key);
    return key;
  }

  /** After a rest, one request finds out whether the upstream is back, while the others go on passing it over. */
  asked(): void {
    this.#restIfFailing();
  }

  answered(key: Key): void {
    this.#failuresInARow = 0;
    this.#restsUntil = 0;
    key.restsUntil = 0;
  }

  failed(key: Key, cause: Cause, retryAfterMs: number | undefined): void {
    if (cause === 'request' || cause === 'user') return;
    const restMs = cause === 'key' ? REST_MS : (retryAfterMs ?? (cause === 'rate' ? THROTTLED_REST_MS : 0));
    key.restsUntil = performance.now() + Math.min(restMs, MAX_REST_MS);
    if (cause !== 'key') this.#failuresInARow++;
    this.#restIfFailing();
  }

  #restIfFailing(): void {
    if (this.keepsFailing) this.#restsUntil = performance.now() + REST_MS;
  }
}

function isReady({ restsUntil }: Key): boolean {
  return performance.now() >= restsUntil;
}
