import { RequestError } from '../doors/request-error.ts';
import type { Settings } from './options.ts';
import type { Caller, Transport } from './transport.ts';

const LOOPBACK_NAME = /^(?:localhost|127(?:\.\d{1,3}){3}|\[?::1\]?|::ffff:127(?:\.\d{1,3}){3})$/i;
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via'];
const ENABLE_AUTH = 'Set TOKENWIRE_JWT_SECRET to turn auth on.';

type Source = Pick<Transport, 'headers' | 'remoteAddress'>;

export function isLoopback(host: string): boolean {
  return LOOPBACK_NAME.test(host);
}

/** Refuses a request that comes from where it should not. */
export function checkSource(request: Source, { jwt, authenticate, corsOrigins }: Settings, caller?: Caller): void {
  // Another site's page can make a browser send a cookie, or call localhost, but it cannot make it send a token.
  // A user that the application has found may rest on a cookie.
  if (jwt && !caller?.user) return;
  const { host = '' } = request.headers;
  if (!authenticate && !caller) {
    // The name matters too: a page can point its own domain at this machine.
    const isLocal = isLoopback(request.remoteAddress ?? '') && isLoopback(host.replace(/:\d+$/, ''));
    if (!isLocal) throw forbidden(`Without auth, the relay serves only localhost. ${ENABLE_AUTH}`);
    if (PROXY_HEADERS.some((name) => name in request.headers)) {
      throw forbidden(`Without auth, the relay refuses requests through a proxy. ${ENABLE_AUTH}`);
    }
  }
  checkOrigin(request, corsOrigins);
}

export function checkOrigin(request: Source, corsOrigins: readonly string[]): void {
  const { host, origin } = request.headers;
  const isOwn = origin?.replace(/^https?:\/\//, '') === host || request.headers['sec-fetch-site'] === 'same-origin';
  if (origin !== undefined && !isOwn && !corsOrigins.includes(origin)) {
    throw forbidden('This Origin is not allowed. Add it to corsOrigins, or with --cors-origin.');
  }
}

export function corsHeaders({ method, headers }: Transport, allowed: readonly string[]): Record<string, string> {
  if (allowed.length === 0) return {};
  const { origin, 'access-control-request-headers': requested } = headers;
  if (origin === undefined || !allowed.includes(origin)) return { Vary: 'Origin' };
  return {
    Vary: 'Origin',
    'Access-Control-Allow-Origin': origin,
    'Access-Control-Allow-Credentials': 'true',
    'Access-Control-Expose-Headers': 'X-Request-ID, X-Run-ID, X-Session-ID, Retry-After',
    ...(method === 'OPTIONS' && {
      'Access-Control-Allow-Methods': 'GET, POST, PATCH, DELETE',
      'Access-Control-Max-Age': '7200',
      ...(requested && { 'Access-Control-Allow-Headers': requested }),
    }),
  };
}

function forbidden(message: string): RequestError {
  return new RequestError(403, 'forbidden', message);
}
