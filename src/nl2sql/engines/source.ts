import type { DatabaseInput, Table } from '../catalog/schema.ts';
import type { Calls, SqlDialect } from './validator.ts';

/** A database that the service may read, and never writes. */
export interface LiveDatabase {
  readonly dialect: SqlDialect;
  readSchema(): Promise<DatabaseInput>;
  /** Prepares a query without running it, and returns the database's complaint if it has one. */
  check(sql: string, calls: Calls): Promise<string | undefined>;
  /** Runs a query that the service itself wrote. */
  rows(sql: string): Promise<unknown[][]>;
  close(): Promise<void>;
}

/** The cause is for the log alone, since it may name the host. */
export class DatabaseTrouble extends Error {
  static readonly throw = (cause: unknown): never => {
    throw new DatabaseTrouble("The catalog's database cannot be reached or is busy. Try again shortly.", { cause });
  };
}

const PLAIN_NAME = /^[\p{L}_][\p{L}\d_]*$/u;
const RESERVED: ReadonlySet<string> = new Set(
  `all and any array as asc between both by case cast check collate column constraint create cross current_date default delete
  desc distinct do drop else end except exists false fetch for foreign from full grant group having in index inner insert
  intersect into is join leading left like limit natural not null offset on only or order outer primary references right
  select set some table then to transaction true union unique update user using values when where window with`.split(
    /\s+/,
  ),
);

/** Where the dialect is unknown, a name is quoted only if it must be: MySQL takes `"name"` for a string. */
export function sqlName(name: string, dialect: SqlDialect | undefined): string {
  return dialect === undefined && PLAIN_NAME.test(name) && !RESERVED.has(name.toLowerCase())
    ? name
    : `"${name.replaceAll('"', '""')}"`;
}

export function sqlTableName(
  { schema, name }: Pick<Table, 'schema' | 'name'>,
  dialect: SqlDialect | undefined,
): string {
  return (schema === undefined ? '' : `${sqlName(schema, dialect)}.`) + sqlName(name, dialect);
}
