import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { User } from '../core/user.ts';
import { callback, count, duration, firstIssue, httpUrl } from '../core/validation.ts';
import { catalogSettings, pipelineSettings } from '../nl2sql/service/settings.ts';
import { policySettings } from '../providers/policy.ts';
import { modelSettings } from '../providers/settings.ts';
import type { FinishedRun } from '../runs/types.ts';
import type { BeforeRun } from './before-run.ts';
import { DOOR_NAMES, type DoorName } from './door-names.ts';
import { MIN_SECRET_LENGTH, SECRET_RULE } from './jwt-secret.ts';

/** Returns the request's user, or nothing to refuse it with a 401. A WebSocket frame or an NL2SQL body may bring a token. */
export type Authenticate = (request: IncomingMessage, frameToken?: string) => Promise<Identity> | Identity;
export type Identity = string | User | null | undefined;

const MEBIBYTE = 1024 * 1024;

const isLogger = (value: unknown): boolean =>
  value === false || ['info', 'warn', 'error'].every((level) => typeof Object(value)[level] === 'function');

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
  /** Default 2,500, or none for the local user. */
  maxRequestsPerUser: count.optional(),
  /** By default, these two follow the size of the heap. */
  maxIncomingBytes: count.optional(),
  maxOutgoingBytes: count.optional(),
  maxReadersPerRun: count.default(2000),
  maxRequestBytes: count.max(256 * MEBIBYTE).default(16 * MEBIBYTE),
  maxAnswerBytes: count.max(64 * MEBIBYTE).default(16 * MEBIBYTE),
  maxRunMs: duration.default(3_600_000),
  maxHistoryChars: count.default(100_000),
  logRetentionMs: count.default(86_400_000),
  /** Default: sessions are kept. */
  sessionRetentionMs: count.optional(),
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
    models: modelSettings.default({}),
    /** Default: the first. */
    defaultModel: z.string().optional(),
    /** What no client can change, for every model. A model's own `policy` outranks it, field by field. */
    policy: policySettings.default({}),
    /** What NL2SQL may be asked about. */
    catalogs: z.array(catalogSettings).default([]),
    nl2sql: pipelineSettings.prefault({}),
    /** Default: all but `page` and `metrics`, and `nl2sql` only if there are catalogs. */
    doors: z.array(z.enum(DOOR_NAMES, `must be one of: ${DOOR_NAMES.join(', ')}`)).optional(),
    jwt: jwt.optional(),
    authenticate: callback<Authenticate>().optional(),
    corsOrigins: z.array(origin).default([]),
    /** The path under which the routes are mounted, such as `/ai`. */
    basePath: z
      .string()
      .regex(/^(?:\/[\w.~-]+)*$/, 'must be a path such as /ai')
      .default(''),
    limits: limits.prefault({}),
    /** Runs before each run starts. It may change the run, or refuse it. */
    beforeRun: callback<BeforeRun>().optional(),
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
  })
  .refine(({ doors, catalogs }) => !doors?.includes('nl2sql') || catalogs.length > 0, {
    path: ['doors'],
    error: 'cannot name nl2sql with no catalogs',
  })
  .refine(({ doors }) => !doors?.includes('page') || doors.includes('runs'), {
    path: ['doors'],
    error: 'needs runs with page, which reads runs through it',
  })
  .transform(({ doors, ...settings }) => ({ ...settings, doors: doors ?? defaultDoors(settings.catalogs.length > 0) }));

function defaultDoors(hasCatalogs: boolean): DoorName[] {
  return DOOR_NAMES.filter((name) => name !== 'page' && name !== 'metrics' && (name !== 'nl2sql' || hasCatalogs));
}

export type RelayOptions = z.input<typeof schema>;
export type Settings = z.output<typeof schema>;
export type JwtSettings = z.output<typeof jwt>;

export function hasAuth({ jwt, authenticate }: Settings): boolean {
  return jwt !== undefined || authenticate !== undefined;
}

export function toSettings(options: unknown): Settings {
  const result = schema.safeParse(options, { reportInput: true });
  if (result.success) return result.data;
  throw new Error(`Invalid setting: ${firstIssue(result.error.issues).message}`);
}
