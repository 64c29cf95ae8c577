import { z } from 'zod';
import { callback, duration, httpUrl } from '../core/validation.ts';
import { DIALECT_NAMES } from '../decode/registry.ts';
import { UPSTREAM_KINDS } from './kinds.ts';
import type { Producer } from './producer.ts';

const headerValue = z.string().regex(/^[\x20-\x7e]*$/, 'must be printable ASCII');

const upstream = z.strictObject({
  kind: z.enum(UPSTREAM_KINDS, `must be one of: ${UPSTREAM_KINDS.join(', ')}`).default('openai-chat'),
  stream: z.boolean().default(true),
  base64: z.boolean().default(false),
  dialect: z.enum(DIALECT_NAMES, `must be one of: ${DIALECT_NAMES.join(', ')}`).optional(),
  url: httpUrl.refine(
    (url) => !/^[^/]*\/\/[^/]*@/.test(url),
    'must not hold a user or a password: use apiKey or headers',
  ),
  /** The upstream's name for the model. Default: the name that clients use. */
  model: z.string().min(1).optional(),
  apiKey: z.string().trim().pipe(headerValue).optional(),
  headers: z
    .record(
      z
        .string()
        .regex(/^[\w-]+$/)
        .toLowerCase(),
      headerValue,
    )
    .optional(),
  params: z.record(z.string(), z.unknown()).optional(),
  /** Request fields to pass on, beyond the usual ones. */
  allowParams: z.array(z.string()).default([]),
  thinkTags: z.union([z.boolean(), z.literal('open')], 'must be true, false or "open"').optional(),
  idleTimeoutMs: duration.optional(),
});

/** By the names that clients use. With none, the demo model answers. */
export const modelSettings = z.record(z.string().min(1), z.union([callback<Producer>(), upstream]));

export type ModelSettings = z.output<typeof modelSettings>;
