import type { DatabaseInput } from '../catalog/schema.ts';

// What every engine offers. An engine holds all that is particular to one kind of database.

export const SQL_DIALECTS = ['sqlite', 'postgresql'] as const;
export type SqlDialect = (typeof SQL_DIALECTS)[number];

/** What a query calls, as far as the engine's parser tells. */
export interface Calls {
  /** With their schema, where one is written. */
  functions: string[];
  /** The last names of `a.b`, which PostgreSQL takes for `b(a)` if there is no such column. */
  fields: string[];
}

/** What an engine's parser says of a text: why it is not one read-only query, or else what it calls. */
export type Verdict = { problem: string; isSyntax?: true } | ({ problem?: undefined } & Calls);

export const NOT_A_QUERY = 'it is not a read-only query';
export const NOT_ONE = 'it is more than one statement';

/** A database that the service may read, and never writes. */
export interface LiveDatabase {
  readonly sqlDialect: SqlDialect;
  readSchema(): Promise<DatabaseInput>;
  /** Prepares a query without running it, and returns the database's complaint if it has one. */
  check(sql: string, calls: Calls): Promise<string | undefined>;
  /** Runs a query that the service itself wrote. */
  rows(sql: string): Promise<unknown[][]>;
  close(): Promise<void>;
}

/** A live database failed. Users see only this message: the cause may name the host, so it goes to the log. */
export class DatabaseTrouble extends Error {
  static readonly throw = (cause: unknown): never => {
    throw new DatabaseTrouble("The catalog's database cannot be reached or is busy. Try again shortly.", { cause });
  };
}
