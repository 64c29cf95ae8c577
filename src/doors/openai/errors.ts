import type { StreamError } from '../../core/stream-error.ts';
import { RequestError } from '../request-error.ts';

export function openaiShape({ status, code, message, details }: RequestError): object {
  const type = status === 429 ? 'rate_limit_error' : status < 500 ? 'invalid_request_error' : 'server_error';
  return { error: { message, type, code, param: details.field ?? null } };
}

/** A failed run as a status that the SDKs act on. */
export function refusalOf(
  { status = 502, providerCode, code, message, retryable, retryAfterMs }: StreamError,
  hasBegun = false,
): RequestError {
  const refusal = new RequestError(status >= 400 && status <= 599 ? status : 502, providerCode ?? code, message);
  if (retryAfterMs !== undefined) refusal.headers['Retry-After'] = String(Math.ceil(retryAfterMs / 1000));
  // By its status alone, the SDKs would repeat a request that cannot succeed, or whose answer is billed already.
  if (!retryable || hasBegun) refusal.headers['X-Should-Retry'] = 'false';
  return refusal;
}
