import type { IncomingMessage } from 'node:http';
import { parse as parseCookies } from 'hono/utils/cookie';
import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { asArray, asString } from '../core/json.ts';
import type { User } from '../core/user.ts';
import type { Observer } from '../runs/types.ts';
import { HttpError } from './http-error.ts';
import type { Authenticate, JwtSettings, Settings } from './options.ts';

export interface Credentials {
  request: IncomingMessage;
  /** Only where a request changes nothing, because a browser sends its cookies for other sites too. */
  allowCookie?: boolean;
  /** From a WebSocket frame or a body. */
  token?: string;
}

export type Authenticator = (credentials: Credentials) => Promise<User>;

export const LOCAL_USER: User = { id: 'local', scopes: 'all' };
const COOKIE = 'tokenwire_token';
/** It is a key in both stores, and PostgreSQL refuses NUL and lone surrogates. */
const USER_ID = /^[^\p{Cc}\p{Cs}]{1,256}$/u;

export function createAuthenticator({ jwt, authenticate }: Settings, observer: Observer): Authenticator {
  if (jwt) return byJwt(jwt, observer);
  return authenticate ? byCallback(authenticate, observer) : async () => LOCAL_USER;
}

function byJwt({ secret, jwksUrl, issuer, audience }: JwtSettings, observer: Observer): Authenticator {
  const secretKey = new TextEncoder().encode(secret);
  const key: JWTVerifyGetKey = jwksUrl ? createRemoteJWKSet(new URL(jwksUrl)) : () => secretKey;
  // A key set refuses symmetric algorithms by itself.
  const options = { issuer, audience, requiredClaims: ['exp', 'sub'], algorithms: jwksUrl ? undefined : ['HS256'] };

  return async ({ request, allowCookie, token: framed }) => {
    const { authorization = '', cookie = '' } = request.headers;
    const token =
      framed ??
      /^Bearer +(\S+)$/i.exec(authorization)?.[1] ??
      (allowCookie ? parseCookies(cookie, COOKIE)[COOKIE] : undefined);
    if (!token) throw unauthorized('Send a token in the header "Authorization: Bearer <token>"');
    const { payload } = await jwtVerify(token, key, options).catch((error: unknown) => {
      if (error instanceof errors.JWTExpired) throw unauthorized('The token has expired');
      if (error instanceof errors.JWTClaimValidationFailed)
        throw unauthorized(`The token's "${error.claim}" is missing or wrong`);
      if (!jwksUrl || !isKeySetFailure(error)) throw unauthorized('The token is not valid');
      // A 401 would log every user out while the key server is down.
      observer.trouble('Cannot fetch the JWKS', error);
      throw new HttpError(503, 'auth_unavailable', 'The keys that check tokens cannot be fetched. Try again shortly.');
    });
    const { sub, name, scopes } = payload;
    return checked({
      id: sub as string,
      name: typeof name === 'string' ? name : undefined,
      // OAuth servers write such a list as one string.
      scopes: typeof scopes === 'string' ? scopes.split(' ') : asArray(scopes).map(asString),
    });
  };
}

function isKeySetFailure(error: unknown): boolean {
  return !(error instanceof errors.JOSEError) || /^ERR_(?:JOSE_GENERIC|JWKS_TIMEOUT|JWKS_INVALID)$/.test(error.code);
}

function byCallback(authenticate: Authenticate, observer: Observer): Authenticator {
  return async ({ request, token }) => {
    let identity: Awaited<ReturnType<Authenticate>>;
    try {
      identity = await authenticate(request, token);
    } catch (error) {
      observer.threw('The authenticate function failed', error);
      throw new HttpError(500, 'internal', 'The authenticate function failed');
    }
    if (!identity) throw unauthorized('Log in first');
    return checked(typeof identity === 'string' ? { id: identity } : identity);
  };
}

function checked(user: User): User {
  if (typeof user.id === 'string' && USER_ID.test(user.id)) return user;
  throw unauthorized('A user id must be a string of 1 to 256 characters, with no control characters');
}

function unauthorized(message: string): HttpError {
  return new HttpError(401, 'unauthorized', message);
}
