import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTVerifyGetKey } from 'jose';
import { type Dispatcher, request } from 'undici';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import { RequestError } from '../doors/request-error.ts';
import type { Observer } from '../runs/types.ts';

const FRESH_MS = 600_000;
/** Through an outage, keys that were fetched before are trusted this long. */
const USABLE_MS = 86_400_000;
/** Anyone can send a token that names an unknown key, so such a token causes a fetch only this often. */
const COOLDOWN_MS = 30_000;
const TIMEOUT_MS = 5000;
const BACKOFF: Backoff = { firstMs: 500, maxMs: COOLDOWN_MS };

/** The keys at a JWKS URL. Unlike jose's own remote set, it keeps them when the key server goes down. */
export class KeySet {
  readonly #url: string;
  readonly #dispatcher: Dispatcher;
  readonly #observer: Observer;
  #keys: JWTVerifyGetKey | undefined = undefined;
  #fetchedAt = -Infinity;
  #nextFetchAt = 0;
  #failures = 0;
  #fetching: Promise<void> | undefined = undefined;

  constructor(url: string, dispatcher: Dispatcher, observer: Observer) {
    this.#url = url;
    this.#dispatcher = dispatcher;
    this.#observer = observer;
  }

  readonly keyFor: JWTVerifyGetKey = async (header, token) => {
    if (this.#ageMs > FRESH_MS) {
      const refreshed = this.#refresh();
      // During an outage, requests do not wait for each new try.
      if (this.#failures === 0 || this.#ageMs > USABLE_MS) await refreshed;
    }
    try {
      return await this.#usable()(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    // The keys may have been rotated.
    await this.#refresh();
    if (this.#failures > 0) throw unavailable();
    return this.#usable()(header, token);
  };

  get #ageMs(): number {
    return Date.now() - this.#fetchedAt;
  }

  #usable(): JWTVerifyGetKey {
    if (this.#keys === undefined || this.#ageMs > USABLE_MS) throw unavailable();
    return this.#keys;
  }

  async #refresh(): Promise<void> {
    if (Date.now() < this.#nextFetchAt) return;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    await this.#fetching;
  }

  async #fetch(): Promise<void> {
    try {
      const options = {
        dispatcher: this.#dispatcher,
        headers: { accept: 'application/json', 'user-agent': 'tokenwire' },
      };
      const { statusCode, body } = await request(this.#url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
      const text = await body.text();
      if (statusCode !== 200) throw new Error(`HTTP ${statusCode}`);
      this.#keys = createLocalJWKSet(JSON.parse(text) as JSONWebKeySet);
      this.#failures = 0;
      this.#fetchedAt = Date.now();
      this.#nextFetchAt = Date.now() + COOLDOWN_MS;
    } catch (error) {
      this.#observer.trouble('Cannot fetch the JWKS', error);
      this.#nextFetchAt = Date.now() + backoffMs(this.#failures++, BACKOFF);
    }
  }
}

/** A 401 would log every user out while the key server is down. */
function unavailable(): RequestError {
  return new RequestError(503, 'auth_unavailable', 'The keys that check tokens cannot be fetched. Try again shortly.');
}
