import { closeSync, openSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect, sql } from 'kysely';
import type { Append, Backend } from './backend.ts';
import type { Db, Tables } from './schema.ts';

const NOW = "cast(unixepoch('subsec') * 1000 as integer)";

export function openSqlite(path: string): Backend {
  // SQLite gives its other files the mode of this one.
  if (path !== ':memory:') closeSync(openSync(path, 'a', 0o600));
  const connection = new Sqlite(path);
  try {
    connection.pragma('journal_mode = WAL');
    // A commit then survives the process without waiting for the disk. Only a power loss can undo the last ones.
    connection.pragma('synchronous = NORMAL');
    connection.pragma('secure_delete = ON');
  } catch (error) {
    connection.close();
    throw error;
  }
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: connection }) });
  let append: ((batch: Append) => boolean) | undefined;

  const transaction = <T>(begin: string, work: (db: Db) => Promise<T>): Promise<T> =>
    db.connection().execute(async (held) => {
      connection.exec(begin);
      try {
        const result = await work(held);
        connection.exec('commit');
        return result;
      } finally {
        if (connection.inTransaction) connection.exec('rollback');
      }
    });

  return {
    db,
    now: sql.raw<number>(NOW),
    async append(batch: Append): Promise<boolean> {
      append ??= prepareAppend(connection);
      const run = append;
      // Waiting for the connection keeps this out of another caller's transaction, but is seldom needed.
      return connection.inTransaction ? db.connection().execute(async () => run(batch)) : run(batch);
    },
    exclusively: (_locks, work) => transaction('begin immediate', work),
    snapshot: (work) => transaction('begin', work),
    // Processes that share a file find each other's changes by polling.
    hint: async () => {},
    onHint: () => {},
    async scrub(): Promise<void> {
      await sql`pragma wal_checkpoint(truncate)`.execute(db);
    },
    async close(): Promise<void> {
      await db.destroy();
      connection.close();
    },
  };
}

function prepareAppend(connection: Sqlite.Database): (batch: Append) => boolean {
  const renew = connection.prepare(
    `update tw_instances set batch = ?, lease_until = ${NOW} + ? where id = ? and batch < ?`,
  );
  const isHeld = connection.prepare('select 1 from tw_instances where id = ?');
  const insert = connection.prepare('insert into tw_journal (instance_id, batch, entries) values (?, ?, ?)');
  const end = connection.prepare(
    `update tw_runs set status = @status, last_seq = @lastSeq, answer = @answer, error = @error,
      size = size + length(@answer), ended_at = ${NOW} where id = @runId`,
  );
  return connection.transaction(({ instanceId, batch, leaseMs, entries, endings }: Append): boolean => {
    if (renew.run(batch, leaseMs, instanceId, batch).changes === 0) return isHeld.get(instanceId) !== undefined;
    insert.run(instanceId, batch, entries);
    for (const ending of endings) end.run(ending);
    return true;
  }).immediate;
}
