import { chmodSync, closeSync, existsSync, openSync, statSync } from 'node:fs';
import { DatabaseSync, type SQLInputValue, type StatementSync } from 'node:sqlite';

export interface Statement {
  sql: string;
  parameters?: readonly unknown[];
}

export interface Result {
  rows: unknown[];
  numAffectedRows?: bigint;
}

/** Plain data, because an error loses its `errcode` on the way from one thread to another. */
export type Reply = { result: Result } | { failure: { message: string; errcode?: number } };

export const IN_MEMORY = ':memory:';
export const BUSY_TIMEOUT_MS = 5000;
/** Small, because every row with text is padded by a page. */
const PAGE_SIZE = 1024;
/** A commit checkpoints by itself only at this size of the write-ahead log, which the checkpointer keeps it from reaching. */
const MAX_WAL_PAGES = 32_000;
const MAX_STATEMENTS = 256;

/** One connection to a SQLite store. It blocks on the disk and on locks, so that of a file lives in a worker thread. */
export class SqliteConnection {
  readonly #path: string;
  readonly #statements = new Map<string, { statement: StatementSync; hasRows: boolean }>();
  /** The database's files, each with the inode that it had when it was opened. */
  readonly #inodes = new Map<string, bigint | undefined>();
  #database: DatabaseSync | undefined = undefined;
  #hasLostFile = false;

  constructor(path: string) {
    this.#path = path;
  }

  /** Runs statements in order and gives the result of the last. A failure rolls back the transaction, if there is one. */
  run(statements: Statement[]): Reply {
    try {
      this.#refuseIfLost();
      this.#database ??= this.#open();
      let result: Result = { rows: [] };
      for (const statement of statements) result = this.#execute(this.#database, statement);
      if (!this.#database.isTransaction) this.#checkFiles(this.#database);
      return { result };
    } catch (error) {
      if (this.#database?.isTransaction) this.#database.exec('rollback');
      const { message, errcode } = error as Error & { errcode?: number };
      return { failure: { message, errcode } };
    }
  }

  close(): Reply {
    // With no statements, this only looks at the files.
    if (this.#database) this.run([]);
    this.#database?.close();
    return { result: { rows: [] } };
  }

  #open(): DatabaseSync {
    const path = this.#path;
    // SQLite gives its other files the mode of this one.
    if (path !== IN_MEMORY && !existsSync(path)) closeSync(openSync(path, 'a', 0o600));
    const database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
    try {
      // Reading the version fails on a file that is no database, before its mode is touched.
      database.exec(`pragma page_size = ${PAGE_SIZE}; pragma user_version`);
      if (path !== IN_MEMORY && (statSync(path).mode & 0o077) !== 0) chmodSync(path, 0o600);
      // On macOS a sync reaches the disk only with `fullfsync`. The last read makes SQLite create its other files.
      database.exec(`
        pragma journal_mode = WAL;
        pragma synchronous = FULL;
        pragma fullfsync = ON;
        pragma secure_delete = ON;
        pragma wal_autocheckpoint = ${MAX_WAL_PAGES};
        pragma journal_size_limit = ${MAX_WAL_PAGES * PAGE_SIZE};
        pragma user_version`);
      const location = database.location();
      for (const file of location ? [location, `${location}-wal`] : []) this.#inodes.set(file, inodeOf(file));
      return database;
    } catch (error) {
      database.close();
      throw error;
    }
  }

  #execute(database: DatabaseSync, { sql, parameters = [] }: Statement): Result {
    // Preparing a statement takes longer than running most of them.
    let prepared = this.#statements.get(sql);
    if (prepared === undefined) {
      const statement = database.prepare(sql);
      prepared = { statement, hasRows: statement.columns().length > 0 };
      if (this.#statements.size === MAX_STATEMENTS) this.#statements.clear();
      // A pragma may take effect as it is prepared, and do nothing when it is run again.
      if (!sql.startsWith('pragma')) this.#statements.set(sql, prepared);
    }
    const values = parameters as SQLInputValue[];
    if (prepared.hasRows) return { rows: prepared.statement.all(...values) };
    return { rows: [], numAffectedRows: BigInt(prepared.statement.run(...values).changes) };
  }

  /** SQLite goes on writing to a file that has been deleted, and all that it confirms is gone once it is closed. */
  #checkFiles(database: DatabaseSync): void {
    for (const [file, inode] of this.#inodes) if (inodeOf(file) !== inode) this.#hasLostFile = true;
    // This saves the write-ahead log into the file that it belongs to. Left behind, it would corrupt a replacement.
    if (this.#hasLostFile) database.exec('pragma wal_checkpoint(truncate)');
    this.#refuseIfLost();
  }

  #refuseIfLost(): void {
    if (!this.#hasLostFile) return;
    throw new Error('its SQLite file was deleted, moved or replaced while in use, so the relay must be restarted');
  }
}

function inodeOf(file: string): bigint | undefined {
  return statSync(file, { bigint: true, throwIfNoEntry: false })?.ino;
}
