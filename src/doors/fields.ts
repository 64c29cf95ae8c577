import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { JsonObject } from '../core/json.ts';
import { LOCAL_USER, type User } from '../core/user.ts';
import { firstIssue } from '../core/validation.ts';
import type { Model, Models } from '../providers/models.ts';
import { notFound } from '../runs/refusal.ts';
import type { Call } from './door.ts';
import { badRequest, RequestError } from './request-error.ts';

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

export const message = z
  .looseObject({
    role: z.enum(ROLES, `must be one of: ${ROLES.join(', ')}`),
    content: z
      .custom<string | unknown[]>(
        (value) => typeof value === 'string' || Array.isArray(value),
        'must be a string or a list of parts',
      )
      .nullish(),
    tool_calls: listOf(z.looseObject({ id: z.string() })).nullish(),
    tool_call_id: z.string().optional(),
  })
  .refine(({ role, content }) => role === 'assistant' || (content !== undefined && content !== null), {
    path: ['content'],
    error: 'is required',
  });

export const messages = listOf(message).refine((list) => list.length > 0, 'must not be empty');

/** Use it in place of `z.array`, which keeps an issue for every bad item, and so can fill the heap. This stops at the first. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.custom<unknown[]>(Array.isArray, 'must be a list').transform((values, context) => {
    const items: T[] = [];
    for (const value of values) {
      const result = item.safeParse(value, { reportInput: true });
      if (!result.success) {
        const issue = result.error.issues[0] as z.core.$ZodIssue;
        context.issues.push({ ...issue, path: [items.length, ...issue.path] } as z.core.$ZodRawIssue);
        return z.NEVER;
      }
      items.push(result.data);
    }
    return items;
  });
}

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const { field, message } = firstIssue(result.error.issues);
  throw new RequestError(400, 'bad_request', message, { field });
}

export function findModel(models: Models, name: string | null | undefined, statusIfUnknown = 400): Model {
  const model = models.get(name);
  if (model !== undefined) return model;
  const code = statusIfUnknown === 404 ? 'model_not_found' : 'bad_request';
  throw new RequestError(statusIfUnknown, code, `model must be one of: ${models.names.join(', ')}`, { field: 'model' });
}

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
  throw new RequestError(403, 'forbidden', "user_id is not the token's user", { field: 'user_id' });
}

export function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

/** An id that could not have been stored is not looked for: PostgreSQL would refuse a NUL in it. */
export function idOf({ id }: Call, what: 'run' | 'session'): string {
  if (!ID_PATTERN.test(id)) throw notFound(what);
  return id;
}
