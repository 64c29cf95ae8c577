import type { Failure } from 'tokenwire';
import { failureOf } from './failure.ts';
import { Saved } from './saved.ts';
import { Store } from './store.ts';

/** The relay that served this page, under whatever path. */
export const BASE_URL: URL = new URL('.', location.href);

interface ModelsReply {
  data?: { id: string }[];
  error?: { message: string };
}

/** Whether the relay lets this user in, and with which token. */
class Access extends Store {
  readonly #token = new Saved('token');
  state: 'checking' | 'open' | 'locked' | 'unreachable' = 'checking';
  /** Why it is locked or unreachable. */
  failure: Failure | undefined = undefined;
  /** The default comes first. */
  models: string[] = [];

  constructor() {
    super();
    // Signing in or out holds for every tab.
    addEventListener('storage', ({ key }) => {
      if (key !== this.#token.key) return;
      this.#become('checking');
      void this.check();
    });
  }

  get token(): string {
    return this.#token.value;
  }

  /** Asks the relay, and keeps the token if it is accepted. */
  async check(token: string = this.token): Promise<void> {
    try {
      const headers = token ? { authorization: `Bearer ${token}` } : undefined;
      const response = await fetch(new URL('v1/models', BASE_URL), { headers });
      const { data, error }: ModelsReply = await response.json().catch(() => ({}));
      const message = error?.message ?? `HTTP ${response.status}`;
      if (response.status === 401) return this.#become('locked', token ? { code: 'unauthorized', message } : undefined);
      if (data === undefined) return this.#become('unreachable', { code: 'provider', message });
      this.#token.value = token;
      this.models = data.map(({ id }) => id);
      this.#become('open');
    } catch (thrown) {
      this.#become('unreachable', failureOf(thrown));
    }
  }

  signOut(): void {
    this.#token.value = '';
    this.#become('checking');
    void this.check();
  }

  #become(state: Access['state'], failure?: Failure): void {
    this.state = state;
    this.failure = failure;
    this.changed();
  }
}

export const access: Access = new Access();
