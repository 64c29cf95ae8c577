import { chmodSync, closeSync, existsSync, openSync, statSync } from 'node:fs';
import { DatabaseSync, type SQLInputValue, type StatementSync } from 'node:sqlite';
import { setTimeout as delay } from 'node:timers/promises';
import { Kysely, type SqliteDatabase, SqliteDialect, type SqliteStatement, sql } from 'kysely';
import type { Append, Backend } from './backend.ts';
import { CHECKPOINT_PAGES, startCheckpointer } from './checkpointer.ts';
import type { Db, Tables } from './schema.ts';
import { StoreError } from './store-error.ts';

const NOW = "cast(unixepoch('subsec') * 1000 as integer)";
/** Small, because every row with text is padded by a page. */
const PAGE_SIZE = 1024;
const MAX_STATEMENTS = 256;
const BUSY_TIMEOUT_MS = 5000;
const SCRUB_ATTEMPTS = 50;
const SCRUB_RETRY_MS = 20;

export function openSqlite(path: string): Backend {
  // SQLite gives its other files the mode of this one.
  if (path !== ':memory:' && !existsSync(path)) closeSync(openSync(path, 'a', 0o600));
  const connection = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
  try {
    connection.exec(`pragma page_size = ${PAGE_SIZE}`);
    // This fails on a file that is no database, before its mode is touched.
    connection.exec('pragma user_version');
    if (path !== ':memory:' && (statSync(path).mode & 0o077) !== 0) chmodSync(path, 0o600);
    connection.exec('pragma journal_mode = WAL');
    connection.exec(`pragma wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
    // A commit then survives the process without waiting for the disk. Only a power loss can undo the last ones.
    connection.exec('pragma synchronous = NORMAL');
    connection.exec('pragma secure_delete = ON');
  } catch (error) {
    connection.close();
    throw error;
  }
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: reusingStatements(connection) }) });
  const stopCheckpointer = path === ':memory:' ? undefined : startCheckpointer(path);
  let append: ((batch: Append) => boolean) | undefined;

  const transaction = <T>(begin: string, work: (db: Db) => Promise<T>): Promise<T> =>
    db.connection().execute(async (held) => {
      guard(() => connection.exec(begin));
      try {
        const result = await work(held);
        guard(() => connection.exec('commit'));
        return result;
      } finally {
        if (connection.isTransaction) connection.exec('rollback');
      }
    });

  const emptyLog = (): Promise<boolean> =>
    db.connection().execute(async () => {
      connection.exec('pragma busy_timeout = 0');
      try {
        return connection.prepare('pragma wal_checkpoint(truncate)').get()?.busy === 0;
      } finally {
        connection.exec(`pragma busy_timeout = ${BUSY_TIMEOUT_MS}`);
      }
    });

  // The log holds older copies of pages. It cannot be emptied during a checkpoint, which is brief, or a backup.
  let rescrub: NodeJS.Timeout | undefined;
  const scrub = async (): Promise<void> => {
    for (let attempt = 0; attempt < SCRUB_ATTEMPTS; attempt++) {
      if (await emptyLog()) return;
      await delay(SCRUB_RETRY_MS);
    }
    clearTimeout(rescrub);
    rescrub = setTimeout(() => scrub().catch(() => {}), SCRUB_ATTEMPTS * SCRUB_RETRY_MS).unref();
  };

  return {
    db,
    now: sql.raw<number>(NOW),
    // When SQLite moves rows between pages it leaves copies that `secure_delete` does not wipe. Padding pushes all text
    // onto overflow pages, which never move and are wiped.
    beforeText: `padding blob default (zeroblob(${connection.prepare('pragma page_size').get()?.page_size})),`,
    async append(batch: Append): Promise<boolean> {
      const run = (next: Append): boolean =>
        guard(() => {
          append ??= prepareAppend(connection);
          return append(next);
        });
      // Waiting for the connection keeps this out of another caller's transaction, but is seldom needed.
      return connection.isTransaction ? db.connection().execute(async () => run(batch)) : run(batch);
    },
    exclusively: (_locks, work) => transaction('begin immediate', work),
    snapshot: (work) => transaction('begin', work),
    // Processes that share a file find each other's changes by polling.
    hint: async () => {},
    onHint: () => {},
    scrub,
    async close(): Promise<void> {
      clearTimeout(rescrub);
      await stopCheckpointer?.();
      await db.destroy();
      if (connection.isOpen) connection.close();
    },
  };
}

/** Kysely prepares each query anew, which takes longer than running most of them. */
function reusingStatements(connection: DatabaseSync): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    close: () => connection.close(),
    prepare(text: string): SqliteStatement {
      const statement = statements.get(text) ?? adapt(guard(() => connection.prepare(text)));
      if (statements.size === MAX_STATEMENTS) statements.clear();
      statements.set(text, statement);
      return statement;
    },
  };
}

function guard<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new StoreError(error);
  }
}

function adapt(statement: StatementSync): SqliteStatement {
  return {
    reader: statement.columns().length > 0,
    all: (values) => guard(() => statement.all(...(values as SQLInputValue[]))),
    run: (values) => guard(() => statement.run(...(values as SQLInputValue[]))),
    iterate: (values) => statement.iterate(...(values as SQLInputValue[])),
  };
}

function prepareAppend(connection: DatabaseSync): (batch: Append) => boolean {
  const renew = connection.prepare(
    `update tw_instances set batch = ?, lease_until = ${NOW} + ? where id = ? and batch < ?`,
  );
  const isHeld = connection.prepare('select 1 from tw_instances where id = ?');
  const insert = connection.prepare('insert into tw_journal (instance_id, batch, entries) values (?, ?, ?)');
  const end = connection.prepare(
    `update tw_runs set status = @status, last_seq = @lastSeq, answer = @answer, error = @error, timing = @timing, attempts = @attempts,
      size = size + length(@answer), ended_at = ${NOW} where id = @runId`,
  );
  const write = ({ instanceId, batch, leaseMs, entries, endings }: Append): boolean => {
    if (renew.run(batch, leaseMs, instanceId, batch).changes === 0) return isHeld.get(instanceId) !== undefined;
    insert.run(instanceId, batch, entries);
    for (const ending of endings) end.run({ ...ending });
    return true;
  };
  return (batch) => {
    connection.exec('begin immediate');
    try {
      const isStored = write(batch);
      connection.exec('commit');
      return isStored;
    } finally {
      if (connection.isTransaction) connection.exec('rollback');
    }
  };
}
