import { type Dispatcher, EnvHttpProxyAgent } from 'undici';

/** It follows `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
export function createDispatcher(): Dispatcher {
  // Many proxies refuse to tunnel to any port but 443.
  return new EnvHttpProxyAgent({ proxyTunnel: false });
}
