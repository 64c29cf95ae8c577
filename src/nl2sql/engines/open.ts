import { access, constants, readFile } from 'node:fs/promises';
import { parse as parsePath } from 'node:path';
import { readError, readJsonFile } from '../../core/files.ts';
import { reasonOf } from '../../core/reason.ts';
import { kindOf } from '../../store/location.ts';
import type { DatabaseInput } from '../catalog/schema.ts';
import type { LiveDatabase } from './source.ts';

export interface OpenSource {
  /** What to call it in an error. */
  label: string;
  databases: DatabaseInput[];
  live?: LiveDatabase;
}

/** Reads schemas from a list, a `.json` file, a SQLite file or a `postgres://` URL. With no source, the sample's. */
export async function openSource(source: string | DatabaseInput[] | undefined): Promise<OpenSource> {
  if (source === undefined)
    return readLive('the sample catalog', async () => (await import('./sample.ts')).openSample());
  if (typeof source !== 'string') return { label: 'the catalog', databases: source };
  if (kindOf(source, 'A catalog') === 'postgres') {
    return readLive('the PostgreSQL catalog', async () => (await import('./postgres.ts')).openPostgresSource(source));
  }
  const [label, { name, ext }] = [`the catalog ${source}`, parsePath(source)];
  if (ext.toLowerCase() === '.json')
    return { label, databases: (await readJsonFile(source, readFile)) as DatabaseInput[] };
  // SQLite gives one message for every reason that a file cannot be opened. Opening it here would drop the locks that
  // any other connection of this process holds on it.
  await access(source, constants.R_OK).catch((error: unknown) => Promise.reject(readError(source, error)));
  return readLive(label, async () => (await import('./sqlite.ts')).openSqliteSource(name, source));
}

async function readLive(label: string, connect: () => Promise<LiveDatabase>): Promise<OpenSource> {
  let live: LiveDatabase | undefined;
  try {
    live = await connect();
    return { label, live, databases: [await live.readSchema()] };
  } catch (cause) {
    await live?.close();
    const reason = reasonOf(cause);
    const advice = reason.includes('not a database') ? ' Give a SQLite file, or a file whose name ends in .json.' : '';
    throw new Error(`Cannot read ${label}: ${reason}.${advice}`, { cause });
  }
}
