import type { DatabaseInput, Table } from '../catalog/schema.ts';
import type { SqlDialect } from '../sql/validator.ts';

/** A database that the service may read, and never writes. */
export interface LiveDatabase {
  readonly dialect: SqlDialect;
  readSchema(): Promise<DatabaseInput>;
  /** Prepares a query without running it, and returns the database's complaint if it has one. */
  check(sql: string, functions: string[]): Promise<string | undefined>;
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

const PLAIN_NAME =
  /^(?!(?:order|group|user|table|select|from|to|where|index|case|cast|end|check|default|values|limit|transaction)$)[\p{L}_][\p{L}\d_]*$/iu;

/** Where the dialect is unknown, a name is quoted only if it must be: MySQL takes `"name"` for a string. */
export function sqlName(name: string, dialect: SqlDialect | undefined): string {
  return dialect === undefined && PLAIN_NAME.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

export function sqlTableName(
  { schema, name }: Pick<Table, 'schema' | 'name'>,
  dialect: SqlDialect | undefined,
): string {
  return (schema === undefined ? '' : `${sqlName(schema, dialect)}.`) + sqlName(name, dialect);
}
