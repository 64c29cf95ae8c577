import type { Table } from '../catalog/schema.ts';
import type { SqlDialect } from './engine.ts';

const PLAIN_NAME = /^[\p{L}_][\p{L}\d_]*$/u;
const RESERVED: ReadonlySet<string> = new Set(
  `all and any array as asc between both by case cast check collate column constraint create cross current_date default delete
  desc distinct do drop else end except exists false fetch for foreign from full grant group having in index inner insert
  intersect into is join leading left like limit natural not null offset on only or order outer primary references right
  select set some table then to transaction true union unique update user using values when where window with`.split(
    /\s+/,
  ),
);

/** Where the SQL dialect is unknown, a name is quoted only if it must be: MySQL takes `"name"` for a string. */
export function sqlName(name: string, sqlDialect: SqlDialect | undefined): string {
  return sqlDialect === undefined && PLAIN_NAME.test(name) && !RESERVED.has(name.toLowerCase())
    ? name
    : `"${name.replaceAll('"', '""')}"`;
}

export function sqlTableName(
  { schema, name }: Pick<Table, 'schema' | 'name'>,
  sqlDialect: SqlDialect | undefined,
): string {
  return (schema === undefined ? '' : `${sqlName(schema, sqlDialect)}.`) + sqlName(name, sqlDialect);
}

const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|--.*|\/\*[\s\S]*?(?:\*\/|$)/g;

/** Puts a placeholder for each string, quoted name and comment. */
export function withoutQuoted(sql: string): string {
  return sql.replace(QUOTED_OR_COMMENT, ' x');
}
