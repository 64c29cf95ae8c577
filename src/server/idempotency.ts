import { isObject, type JsonObject } from '../core/json.ts';
import { hashOf } from '../doors/fields.ts';
import { badRequest } from '../doors/request-error.ts';
import type { Idempotency } from '../store/admission.ts';

export function idempotencyOf(
  key: string | undefined,
  path: string,
  { token: _token, ...body }: JsonObject,
): Idempotency | undefined {
  if (key === undefined) return undefined;
  if (!/^[\x20-\x7e]{1,255}$/.test(key)) throw badRequest('Idempotency-Key', 'must be 1 to 255 ASCII characters');
  // The same body may be written with its keys in another order, or with a fresh token.
  const canonical = JSON.stringify([path, body], (_, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
  return { key: hashOf(key), requestHash: hashOf(canonical) };
}
