import type { IncomingMessage, ServerResponse } from 'node:http';
import { HttpError } from './http-error.ts';
import type { Settings } from './options.ts';

const LOOPBACK_NAME = /^(?:localhost|127(?:\.\d{1,3}){3}|\[?::1\]?|::ffff:127(?:\.\d{1,3}){3})$/i;
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via'];
const ENABLE_AUTH = 'Set TOKENWIRE_JWT_SECRET to turn auth on.';

export function isLoopback(host: string): boolean {
  return LOOPBACK_NAME.test(host);
}

/** Refuses a request that comes from where it should not. */
export function checkSource(request: IncomingMessage, { jwt, authenticate, corsOrigins }: Settings): void {
  // A token does not travel by itself, as a cookie or the trust of a local address does.
  if (jwt) return;
  const { host = '' } = request.headers;
  if (!authenticate) {
    // The name matters too: a page can point its own domain at this machine.
    const isLocal = isLoopback(request.socket.remoteAddress ?? '') && isLoopback(host.replace(/:\d+$/, ''));
    if (!isLocal) throw forbidden(`Without auth, the relay serves only localhost. ${ENABLE_AUTH}`);
    if (PROXY_HEADERS.some((name) => name in request.headers)) {
      throw forbidden(`Without auth, the relay refuses requests through a proxy. ${ENABLE_AUTH}`);
    }
  }
  checkOrigin(request, corsOrigins);
}

export function checkOrigin(request: IncomingMessage, corsOrigins: readonly string[]): void {
  const { host, origin } = request.headers;
  const isOwn = origin?.replace(/^https?:\/\//, '') === host || request.headers['sec-fetch-site'] === 'same-origin';
  if (origin !== undefined && !isOwn && !corsOrigins.includes(origin)) {
    throw forbidden('This Origin is not allowed. Add it with --cors-origin.');
  }
}

/** Set on the Node response, because streams are written straight to it. */
export function setCorsHeaders(request: IncomingMessage, response: ServerResponse, allowed: readonly string[]): void {
  if (allowed.length === 0) return;
  const { origin, 'access-control-request-headers': requested } = request.headers;
  response.setHeader('Vary', 'Origin');
  if (origin === undefined || !allowed.includes(origin)) return;
  response.setHeader('Access-Control-Allow-Origin', origin);
  response.setHeader('Access-Control-Allow-Credentials', 'true');
  response.setHeader('Access-Control-Expose-Headers', 'X-Request-ID, X-Run-ID, X-Session-ID, Retry-After');
  if (request.method !== 'OPTIONS') return;
  response.setHeader('Access-Control-Allow-Methods', 'GET, POST, DELETE');
  response.setHeader('Access-Control-Max-Age', '7200');
  if (requested) response.setHeader('Access-Control-Allow-Headers', requested);
}

function forbidden(message: string): HttpError {
  return new HttpError(403, 'forbidden', message);
}
