import { RelayClient } from 'tokenwire';
import { NL2SQLClient } from 'tokenwire/nl2sql';
import { access, BASE_URL } from './access.ts';

let network = new AbortController();

// A request can hang silently when the network goes. Aborting it at once shows Reconnecting, and starts the retries.
addEventListener('offline', () => {
  network.abort(new TypeError('offline'));
  network = new AbortController();
});

async function send(url: string | URL, init: RequestInit): Promise<Response> {
  const signal = init.signal ? AbortSignal.any([init.signal, network.signal]) : network.signal;
  const response = await fetch(url, { ...init, signal });
  if (response.status === 401) void access.check();
  return response;
}

const options = { baseUrl: BASE_URL, token: () => access.token, fetch: send };

/** For calls that the user waits for, which should soon say that they failed. */
export const relay: RelayClient = new RelayClient({ ...options, retryForMs: 3000 });

/** For reading runs, which carries on however long the network is gone. */
export const patientRelay: RelayClient = new RelayClient({ ...options, retryForMs: Infinity });

export const nl2sql: NL2SQLClient = new NL2SQLClient({ baseUrl: BASE_URL.href, fetch: send, maxRetries: 1 });
