import { access, constants, readFile } from 'node:fs/promises';
import { parse as parsePath } from 'node:path';
import { readError, readJsonFile } from '../../core/files.ts';
import { reasonOf } from '../../core/reason.ts';
import { kindOf } from '../../store/location.ts';
import { SAMPLE_SHOP, SAMPLE_SOURCE } from '../catalog/sample-shop.ts';
import type { DatabaseInput } from '../catalog/schema.ts';
import type { LiveDatabase } from '../engines/engine.ts';
import type { CatalogSettings } from './settings.ts';

/** What a catalog's source holds. */
interface Contents {
  /** What to call the catalog in an error. */
  label: string;
  databases: DatabaseInput[];
  live?: LiveDatabase;
}

export type OpenCatalog = CatalogSettings & Contents;

/** Reads a catalog's schemas, and keeps its database open if it has one. */
export async function openCatalog(catalog: CatalogSettings): Promise<OpenCatalog> {
  const contents = await readSource(catalog.source);
  if (contents.live) for (const database of contents.databases) database.db = catalog.db ?? database.db;
  return { ...catalog, ...contents };
}

async function readSource(source: CatalogSettings['source']): Promise<Contents> {
  if (typeof source !== 'string') return { label: 'the catalog', databases: source };
  const sqlite = () => import('../engines/sqlite.ts');
  if (source === SAMPLE_SOURCE)
    return readLive('the sample catalog', async () => (await sqlite()).openSqliteScript('sample_shop', SAMPLE_SHOP));
  if (kindOf(source, 'A catalog') === 'postgres')
    return readLive('the PostgreSQL catalog', async () =>
      (await import('../engines/postgres.ts')).openPostgres(source),
    );
  const [label, { name, ext }] = [`the catalog ${source}`, parsePath(source)];
  if (ext.toLowerCase() === '.json')
    return { label, databases: (await readJsonFile(source, readFile)) as DatabaseInput[] };
  // SQLite does not say why a file cannot be opened, so this asks first. It must not open the file: closing it would
  // drop the POSIX locks of this process's other connections to it, such as the store's.
  await access(source, constants.R_OK).catch((error: unknown) => Promise.reject(readError(source, error)));
  return readLive(label, async () => (await sqlite()).openSqliteFile(name, source));
}

async function readLive(label: string, connect: () => Promise<LiveDatabase>): Promise<Contents> {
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
