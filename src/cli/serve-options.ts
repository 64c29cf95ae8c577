import { readFile } from 'node:fs/promises';
import { readJsonFile } from '../core/files.ts';
import { asObject, isObject, type JsonObject } from '../core/json.ts';
import { SAMPLE_SOURCE } from '../nl2sql/catalog/sample-shop.ts';
import { DOOR_NAMES } from '../server/door-names.ts';
import type { RelayOptions } from '../server/index.ts';
import { UsageError } from './terminal.ts';

export interface ServeFlags {
  upstream?: string;
  model?: string;
  store?: string;
  catalog?: string[];
  port: number;
  host: string;
  maxRuns?: number;
  maxRunsPerUser?: number;
  corsOrigin?: string[];
  config?: string;
}

/** Flags outrank the environment, which outranks the config file. `createRelay` validates the result. */
export async function relayOptionsOf(flags: ServeFlags, env: NodeJS.ProcessEnv): Promise<RelayOptions> {
  const { upstream, model, store, catalog, maxRuns, maxRunsPerUser, corsOrigin, config } = flags;
  const file = config === undefined ? {} : expand(await readJsonFile(config, readFile), env);
  if (!isObject(file)) throw new UsageError(`${config} must hold a JSON object.`);
  if (upstream !== undefined && model === undefined)
    throw new UsageError("--upstream needs --model, the upstream's name for the model.");
  if (upstream === undefined && model !== undefined && file.models === undefined) {
    throw new UsageError('--model needs --upstream, the base URL of an OpenAI-compatible API.');
  }
  if (upstream !== undefined && !/^https?:\/\/./.test(upstream)) {
    throw new UsageError('--upstream must be a URL such as http://127.0.0.1:8080/v1');
  }

  const jwt = {
    secret: env.TOKENWIRE_JWT_SECRET,
    jwksUrl: env.TOKENWIRE_JWKS_URL || undefined,
    issuer: env.TOKENWIRE_JWT_ISSUER || undefined,
    audience: env.TOKENWIRE_JWT_AUDIENCE || undefined,
  };
  const models = upstream && { [model as string]: { url: upstream, apiKey: env.TOKENWIRE_UPSTREAM_KEY } };
  return overlay(file, {
    store,
    catalogs: catalogsOf(file.catalogs ?? [], catalog ?? []),
    doors: file.doors ?? DOOR_NAMES,
    corsOrigins: corsOrigin,
    defaultModel: model,
    models: overlay(file.models, models || {}),
    jwt: overlay(file.jwt, jwt),
    limits: overlay(file.limits, { maxRuns, maxRunsPerUser }),
  }) as RelayOptions;
}

/** The config file's catalogs and those of `--catalog`, or with none of either, the sample shop. */
function catalogsOf(configured: unknown, sources: string[]): unknown {
  // `createRelay` names the mistake.
  if (!Array.isArray(configured)) return configured;
  const catalogs = [...configured, ...sources.map((source) => ({ source }))];
  return catalogs.length > 0 ? catalogs : [{ source: SAMPLE_SOURCE }];
}

function overlay(base: unknown, overrides: JsonObject): unknown {
  const given = Object.entries(overrides).filter(([, value]) => value !== undefined);
  return given.length === 0 ? base : { ...asObject(base), ...Object.fromEntries(given) };
}

/** Fills in `${NAME}` from the environment, so that the file need hold no key. */
function expand(value: unknown, env: NodeJS.ProcessEnv): unknown {
  if (Array.isArray(value)) return value.map((item) => expand(item, env));
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, env)]));
  if (typeof value !== 'string') return value;
  return value.replace(/\$\{(\w+)\}/g, (_, name: string) => {
    const found = env[name];
    if (found === undefined)
      throw new UsageError(`The config file uses the environment variable ${name}, which is not set.`);
    return found;
  });
}
