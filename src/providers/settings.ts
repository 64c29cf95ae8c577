import { z } from 'zod';
import { callback, duration, httpUrl } from '../core/validation.ts';
import { type CustomDialect, isCustomDialect } from '../decode/custom-dialect.ts';
import { DIALECT_NAMES, type DialectName } from '../decode/registry.ts';
import { KIND_NAMES } from './kinds/registry.ts';
import { policySettings } from './policy.ts';
import type { Producer } from './producer.ts';

const headerValue = z.string().regex(/^[\x20-\x7e]*$/, 'must be printable ASCII');
const apiKey = z.string().trim().pipe(headerValue);

const MAX_KEYS = 32;
const MAX_FALLBACKS = 8;
const MAX_RETRIES = 10;

const upstream = z.strictObject({
  kind: z.enum(KIND_NAMES, `must be one of: ${KIND_NAMES.join(', ')}`).default('openai-chat'),
  stream: z.boolean().default(true),
  base64: z.boolean().default(false),
  dialect: z
    .custom<DialectName | CustomDialect>(
      (value) => DIALECT_NAMES.includes(value as DialectName) || isCustomDialect(value),
      `must be one of: ${DIALECT_NAMES.join(', ')}; or an object with a name and a read function`,
    )
    .optional(),
  cumulative: z.boolean().optional(),
  url: httpUrl.refine(
    (url) => !/^[^/]*\/\/[^/]*@/.test(url),
    'must not hold a user or a password: use apiKey or headers',
  ),
  /** The upstream's name for the model. Default: the name that clients use. */
  model: z.string().min(1).optional(),
  /** Several keys take turns. */
  apiKey: z
    .union(
      [apiKey, z.array(apiKey).min(1).max(MAX_KEYS)],
      `must be a key in printable ASCII, or a list of 1 to ${MAX_KEYS}`,
    )
    .optional(),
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
  policy: policySettings.optional(),
  thinkTags: z.union([z.boolean(), z.literal('open')], 'must be true, false or "open"').optional(),
  firstPieceTimeoutMs: duration.optional(),
  idleTimeoutMs: duration.optional(),
  maxRetries: z.int().min(0).max(MAX_RETRIES).default(2),
  /** Other models, to be asked in this order if this one fails before its first piece. */
  fallbacks: z.array(z.string()).max(MAX_FALLBACKS).default([]),
});

export type UpstreamSettings = z.output<typeof upstream>;

const model = z.union([callback<Producer>(), upstream]);

/** By the names that clients use. With none, the demo model answers. */
export const modelSettings = z.record(z.string().min(1), model).superRefine(
  (models, context) => {
    for (const [name, source] of Object.entries(models)) {
      for (const [index, fallback] of (typeof source === 'function' ? [] : source.fallbacks).entries()) {
        if (fallback !== name && Object.hasOwn(models, fallback) && typeof models[fallback] !== 'function') continue;
        const message = 'must be another of the models, and one that has a url';
        context.addIssue({ code: 'custom', path: [name, 'fallbacks', index], message });
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

export type ModelSettings = z.output<typeof modelSettings>;
