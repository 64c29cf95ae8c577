import { reasonOf } from '../core/reason.ts';
import type { Backend, Hint } from './backend.ts';
import { Leases } from './leases.ts';
import { kindOf } from './location.ts';
import { Logs } from './logs.ts';
import { ReadQueue } from './read-queue.ts';
import { Runs } from './runs.ts';
import { migrate } from './schema.ts';
import { Sessions } from './sessions.ts';
import { UsageLedger } from './usage.ts';

export interface Store {
  readonly leases: Leases;
  readonly runs: Runs;
  readonly logs: Logs;
  readonly sessions: Sessions;
  readonly usage: UsageLedger;
  /** Every read of text for a user goes through this. `sessions` uses it by itself. */
  readonly reads: ReadQueue;
  onHint(listener: (hint: Hint) => void): void;
  close(): Promise<void>;
}

/** Opens a SQLite file or a `postgres://` URL, and creates or migrates its tables. */
export async function openStore(location: string): Promise<Store> {
  const isPostgres = kindOf(location, 'The store') === 'postgres';
  let backend: Backend | undefined;
  try {
    backend = isPostgres
      ? (await import('./postgres.ts')).openPostgres(location)
      : await (await import('./sqlite.ts')).openSqlite(location);
    const { beforeText } = backend;
    await backend.exclusively(['runs', 'logs'], (db) => migrate(db, beforeText));
  } catch (cause) {
    await backend?.close();
    // A URL may hold a password, so it is not repeated.
    const [what, fix] = isPostgres
      ? ['the PostgreSQL store', 'Check the URL, and that the server is up and lets this user create tables']
      : [`the store ${location}`, 'Give --store a file in an existing folder that this user can write'];
    const reason = reasonOf(cause);
    const advice = reason.includes('format version') ? 'Upgrade tokenwire' : fix;
    throw new Error(`Cannot open ${what}: ${reason}. ${advice}.`, { cause });
  }
  const reads = new ReadQueue();
  return {
    reads,
    leases: new Leases(backend),
    runs: new Runs(backend),
    logs: new Logs(backend),
    sessions: new Sessions(backend, reads),
    usage: new UsageLedger(backend),
    onHint: backend.onHint,
    close: backend.close,
  };
}
