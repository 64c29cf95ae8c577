import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { z } from 'zod';
import { DIALECT_NAMES } from '../dialects/registry.ts';
import { callback, count, firstIssue } from '../input/validation.ts';
import { catalogSettings, pipelineSettings } from '../pipeline/settings.ts';
import type { FinishedRun } from '../relay/types.ts';
import { UPSTREAM_KINDS } from '../upstream/kinds.ts';
import type { Producer, User } from '../upstream/producer.ts';
import { MIN_SECRET_LENGTH, SECRET_RULE } from './jwt-secret.ts';

/** Returns the request's user, or nothing to refuse it with a 401. A WebSocket frame or an NL2SQL body may bring a token. */
export type Authenticate = (request: IncomingMessage, frameToken?: string) => Promise<Identity> | Identity;
type Identity = string | User | null | undefined;

const MEBIBYTE = 1024 * 1024;
/** A timer cannot wait longer. */
const duration = count.max(2 ** 31 - 1);
const headerValue = z.string().regex(/^[\x20-\x7e]*$/, 'must be printable ASCII');
const httpUrl = z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' });

const isLogger = (value: unknown): boolean =>
  value === false || ['info', 'warn', 'error'].every((level) => typeof Object(value)[level] === 'function');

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

const jwt = z
  .strictObject({
    secret: z.string().min(MIN_SECRET_LENGTH, SECRET_RULE).optional(),
    jwksUrl: httpUrl.optional(),
    issuer: z.string().min(1).optional(),
    audience: z.string().min(1).optional(),
  })
  .refine(
    ({ secret, jwksUrl }) => (secret === undefined) !== (jwksUrl === undefined),
    'needs either a secret or a JWKS URL',
  )
  .refine(
    ({ jwksUrl, issuer, audience }) => !jwksUrl || (issuer && audience),
    'needs an issuer and an audience with a JWKS URL',
  );

const limits = z.strictObject({
  maxRuns: count.default(2000),
  /** Default 8, or `maxRuns` for the local user of a relay without auth. */
  maxRunsPerUser: count.optional(),
  maxReadersPerRun: count.default(2000),
  maxRequestBytes: count.max(256 * MEBIBYTE).default(16 * MEBIBYTE),
  maxAnswerBytes: count.max(64 * MEBIBYTE).default(16 * MEBIBYTE),
  maxRunMs: duration.default(3_600_000),
  maxHistoryChars: count.default(100_000),
  logRetentionMs: count.default(86_400_000),
  leaseMs: duration.min(500).default(15_000),
  heartbeatMs: duration.min(10).default(15_000),
  drainMs: z.int().nonnegative().default(60_000),
});

const origin = z
  .string()
  .refine(
    (value) => /^[a-z][\w+.-]*:\/\/[^/*\sA-Z]+$/.test(value),
    'must be an exact origin, such as https://app.example.com',
  );

const schema = z
  .strictObject({
    /** A SQLite file or a `postgres://` URL. */
    store: z.string().min(1).default('tokenwire.db'),
    /** By the names that clients use. With none, the demo model answers. */
    models: z.record(z.string().min(1), z.union([callback<Producer>(), upstream])).default({}),
    /** Default: the first. */
    defaultModel: z.string().optional(),
    /** What NL2SQL may be asked about. With none, a sample database. */
    catalogs: z.array(catalogSettings).default([]),
    nl2sql: pipelineSettings.prefault({}),
    jwt: jwt.optional(),
    authenticate: callback<Authenticate>().optional(),
    corsOrigins: z.array(origin).default([]),
    /** The path under which the routes are mounted, such as `/ai`. */
    basePath: z
      .string()
      .regex(/^(?:\/[\w.~-]+)*$/, 'must be a path such as /ai')
      .default(''),
    limits: limits.prefault({}),
    /** Runs once for every ending, after it is stored, on the instance that stored it. */
    onFinish: callback<(run: FinishedRun) => unknown>().optional(),
    /** Default: JSON lines on standard error. */
    logger: z
      .custom<Pick<Logger, 'info' | 'warn' | 'error'> | false>(isLogger, 'must be false, or have info, warn and error')
      .optional(),
  })
  .refine(({ jwt, authenticate }) => !(jwt && authenticate), {
    path: ['authenticate'],
    error: 'cannot be used with jwt',
  })
  .refine(({ models, defaultModel }) => defaultModel === undefined || Object.hasOwn(models, defaultModel), {
    path: ['defaultModel'],
    error: 'must be one of the models',
  })
  .refine(({ models, nl2sql: { model } }) => model === undefined || Object.hasOwn(models, model), {
    path: ['nl2sql', 'model'],
    error: 'must be one of the models',
  });

export type RelayOptions = z.input<typeof schema>;
export type Settings = z.output<typeof schema>;
export type JwtSettings = z.output<typeof jwt>;

export function toSettings(options: unknown): Settings {
  const result = schema.safeParse(options, { reportInput: true });
  if (result.success) return result.data;
  throw new Error(`Invalid setting: ${firstIssue(result.error.issues).message}`);
}
