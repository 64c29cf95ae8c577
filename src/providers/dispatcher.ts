import { BlockList, isIP } from 'node:net';
import { Agent, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';

/** The unspecified addresses are here because connecting to them also reaches this machine. */
const THIS_MACHINE = ['127.0.0.0/8', '::1/128', '0.0.0.0/32', '::/128'];

const CONNECTIONS = {
  // HTTP/2 puts many answers on one connection, and losing that connection would cut them all.
  allowH2: false,
  // Gateways add enough cookies and tracing headers to pass Node's limit of 16 KiB.
  maxHeaderSize: 256 * 1024,
};

/** For the relay's own requests. It follows `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, but never proxies loopback. */
export function createDispatcher(): Dispatcher {
  const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? '';
  return new Agent({
    factory: (origin) =>
      skipsProxy(new URL(origin), noProxy)
        ? new Pool(origin, CONNECTIONS)
        : // Plain HTTP is not tunnelled, because many proxies tunnel to port 443 only.
          new EnvHttpProxyAgent({ ...CONNECTIONS, requestTls: { allowH2: false }, proxyTunnel: false }),
  });
}

/** Whether a URL is loopback or in a CIDR range of `noProxy`. undici matches the list's other entries itself. */
export function skipsProxy({ hostname }: URL, noProxy: string): boolean {
  const address = unbracketed(hostname);
  if (!isIP(address)) return /(?:^|\.)localhost\.?$/.test(hostname);
  const ranges = new BlockList();
  for (const entry of [...THIS_MACHINE, ...noProxy.split(/[,\s]+/)]) {
    const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(unbracketed(entry)) ?? [];
    const isRange = isIP(network) !== 0 && Number(bits) <= (isIP(network) === 4 ? 32 : 128);
    if (isRange) ranges.addSubnet(network, Number(bits), familyOf(network));
  }
  return ranges.check(address, familyOf(address));
}

function unbracketed(address: string): string {
  return address.replace(/[[\]]/g, '');
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6';
}
