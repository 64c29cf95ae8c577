import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isObject, type JsonObject } from '../core/json.ts';
import type { User } from '../core/user.ts';
import { notFound } from '../runs/refusal.ts';
import type { Idempotency } from '../store/admission.ts';
import { LOCAL_USER } from '../server/auth.ts';
import type { RequestContext } from '../server/context.ts';
import { badRequest, HttpError } from '../server/http-error.ts';
import type { Model } from '../server/models.ts';

// What the doors' requests have in common.

/** It travels in a header and a path, where `.` and `..` would mean something else. */
const ID_PATTERN = /^(?!\.+$)[\w.:@=+~-]{1,128}$/;

export const sessionId = z.string().regex(ID_PATTERN, 'must be 1 to 128 letters, digits or the signs _ - . : @ = + ~');

export const question = z.string().regex(/\S/, 'must not be empty');

/** Forms and Go's zero values send an empty string for a field that is not set. */
export function unlessEmpty<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z.preprocess((value) => (value === '' || value === null ? undefined : value), schema.optional());
}

const ROLES = ['system', 'developer', 'user', 'assistant', 'tool', 'function'] as const;

export const messages = z
  .array(
    z
      .looseObject({
        role: z.enum(ROLES, `must be one of: ${ROLES.join(', ')}`),
        content: z.union([z.string(), z.array(z.unknown())], 'must be a string or a list of parts').nullish(),
        tool_calls: z.array(z.looseObject({ id: z.string() })).nullish(),
        tool_call_id: z.string().optional(),
      })
      .refine(({ role, content }) => role === 'assistant' || (content !== undefined && content !== null), {
        path: ['content'],
        error: 'is required',
      }),
  )
  .min(1, 'must not be empty');

// A gateway may take other fields for a model, a URL or a key to use, so these alone pass by default.
const USUAL_PARAMS: ReadonlySet<string> = new Set(
  `temperature top_p top_k min_p seed stop n max_tokens max_completion_tokens presence_penalty frequency_penalty
  repetition_penalty repeat_penalty logit_bias logprobs top_logprobs response_format tools tool_choice
  parallel_tool_calls reasoning reasoning_effort verbosity thinking enable_thinking thinking_budget`.split(/\s+/),
);

export function isAllowedParam(name: string, model: Model): boolean {
  return USUAL_PARAMS.has(name) || model.allowParams.includes(name);
}

export function checkParams(params: JsonObject, model: Model): void {
  const unknown = Object.keys(params).find((name) => !isAllowedParam(name, model));
  if (unknown === undefined) return;
  throw badRequest(
    unknown.slice(0, 64),
    "is not a known field. To pass it upstream, list it in the model's allowParams.",
  );
}

/** The user comes from the token alone. */
export function checkUserId(claimed: unknown, user: User): void {
  if (claimed === undefined || claimed === null || claimed === '' || user === LOCAL_USER) return;
  if ((typeof claimed === 'string' || typeof claimed === 'number') && String(claimed) === user.id) return;
  throw new HttpError(403, 'forbidden', "user_id is not the token's user", { field: 'user_id' });
}

export function idempotencyOf(c: RequestContext, body: JsonObject): Idempotency | undefined {
  const key = c.req.header('idempotency-key');
  if (key === undefined) return undefined;
  if (!/^[\x20-\x7e]{1,255}$/.test(key)) throw badRequest('Idempotency-Key', 'must be 1 to 255 ASCII characters');
  // The same body may be written with its keys in another order.
  const canonical = JSON.stringify([c.req.path, body], (_, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
  return { key: hashOf(key), requestHash: hashOf(canonical) };
}

export function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

/** An id that could not have been stored is not looked for: PostgreSQL would refuse a NUL in it. */
export function idParam(c: RequestContext, what: 'run' | 'session'): string {
  const id = c.req.param('id') ?? '';
  if (!ID_PATTERN.test(id)) throw notFound(what);
  return id;
}
