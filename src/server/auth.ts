import { errors, type JWTPayload, jwtVerify } from 'jose';
import type { Dispatcher } from 'undici';
import { asArray, asString } from '../core/json.ts';
import { LOCAL_USER, type User } from '../core/user.ts';
import { RequestError } from '../doors/request-error.ts';
import type { Observer } from '../runs/types.ts';
import { KeySet } from './key-set.ts';
import type { Authenticate, Identity, JwtSettings, Settings } from './options.ts';
import type { Sender } from './transport.ts';

export type Credentials = Sender & {
  /** Only where a request changes nothing, because a browser sends its cookies for other sites too. */
  allowCookie?: boolean;
  /** From a WebSocket frame or a body. */
  token?: string;
};

export type Authenticator = (credentials: Credentials) => Promise<User>;

const COOKIE = /(?:^|;)\s*tokenwire_token="?([\w.-]+)/;
/** How far the clock of whoever signs tokens may be ahead of this one. */
const CLOCK_SKEW_S = 60;
const EXPIRED = 'The token has expired';
/** It is a key in both stores, and PostgreSQL refuses NUL and lone surrogates. */
const USER_ID = /^[^\p{Cc}\p{Cs}]{1,256}$/u;
const USER_ID_RULE = 'A user id must be a string of 1 to 256 characters, with no control characters';

export function createAuthenticator(
  { jwt, authenticate }: Settings,
  dispatcher: Dispatcher,
  observer: Observer,
): Authenticator {
  const byToken = jwt && byJwt(jwt, dispatcher, observer);
  return async (credentials) => {
    if (credentials.caller?.user) return checkedUser(credentials.caller.user);
    if (byToken) return byToken(credentials);
    // The application has found no user, and the relay cannot see whether the request came from this machine.
    if (credentials.caller)
      throw unauthorized('Log in first. The application gave the relay no user for this request.');
    return authenticate ? byCallback(authenticate, credentials, observer) : LOCAL_USER;
  };
}

function byJwt(
  { secret, jwksUrl, issuer, audience }: JwtSettings,
  dispatcher: Dispatcher,
  observer: Observer,
): Authenticator {
  const secretKey = new TextEncoder().encode(secret);
  const key = jwksUrl ? new KeySet(jwksUrl, dispatcher, observer).keyFor : () => secretKey;
  // A key set refuses symmetric algorithms by itself.
  const algorithms = jwksUrl ? undefined : ['HS256'];
  const options = { issuer, audience, algorithms, requiredClaims: ['exp', 'sub'], clockTolerance: CLOCK_SKEW_S };

  return async ({ request, allowCookie, token: framed }) => {
    const { authorization = '', cookie = '' } = request.headers;
    const token =
      framed ?? /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? (allowCookie ? COOKIE.exec(cookie)?.[1] : undefined);
    if (!token) throw unauthorized('Send a token in the header "Authorization: Bearer <token>"');
    const { payload } = await jwtVerify(token, key, options).catch((error: unknown) =>
      Promise.reject(refusalOf(error)),
    );
    // The tolerance is for a token that is not valid yet. It does not lengthen a token's life.
    if ((payload.exp ?? 0) * 1000 <= Date.now()) throw unauthorized(EXPIRED);
    return checkedUser({
      id: payload.sub as string,
      name: asString(payload.name) || undefined,
      scopes: scopesOf(payload),
    });
  };
}

function refusalOf(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  if (error instanceof errors.JWTExpired) return unauthorized(EXPIRED);
  if (error instanceof errors.JWTClaimValidationFailed)
    return unauthorized(`The token's "${error.claim}" is missing or wrong`);
  return unauthorized('The token is not valid');
}

/** RFC 9068 has `scope`, and Okta and Entra have `scp`. Each may be a list, or one string with spaces. */
function scopesOf({ scopes, scope, scp }: JWTPayload): string[] {
  return [scopes, scope, scp].flatMap((claim) =>
    typeof claim === 'string' ? claim.split(' ') : asArray(claim).map(asString),
  );
}

async function byCallback(
  authenticate: Authenticate,
  { request, token }: Extract<Credentials, { caller?: undefined }>,
  observer: Observer,
): Promise<User> {
  let identity: Identity;
  try {
    identity = await authenticate(request, token);
  } catch (error) {
    observer.threw('The authenticate function failed', error);
    throw new RequestError(500, 'internal', 'The authenticate function failed');
  }
  return checkedUser(identity);
}

export function checkedUser(identity: Identity): User {
  if (!identity) throw unauthorized('Log in first');
  const user = typeof identity === 'string' ? { id: identity } : identity;
  // Whoever registered this name would own all that was stored before auth was turned on.
  if (user.id === LOCAL_USER.id) throw unauthorized(`The user id "${user.id}" is kept for a relay without auth`);
  if (!isUserId(user.id)) throw unauthorized(USER_ID_RULE);
  return user;
}

/** For an id that the application's own code names. */
export function checkedUserId(id: unknown): string {
  if (isUserId(id)) return id;
  throw new RequestError(400, 'bad_request', USER_ID_RULE);
}

function isUserId(id: unknown): id is string {
  return typeof id === 'string' && USER_ID.test(id);
}

function unauthorized(message: string): RequestError {
  return new RequestError(401, 'unauthorized', message);
}
