import type { Column } from '../catalog/schema.ts';
import { sqlName, sqlTableName } from '../engines/quoting.ts';
import type { Dataset, Entry } from './dataset.ts';
import { clip } from './node.ts';

const MAX_COMMENT_LENGTH = 300;
const MAX_VALUE_LENGTH = 60;

/** A table as a model reads it best: its definition, with comments. */
export function tableText(dataset: Dataset, entry: Entry, columns: readonly Column[] = entry.table.columns): string {
  const { table, origin } = entry;
  const keys = table.columns.filter(({ primaryKey }) => primaryKey).map(({ name }) => sqlName(name, origin.sqlDialect));
  const omitted = table.columns.length - columns.length;
  return [
    `CREATE TABLE ${sqlTableName(table, origin.sqlDialect)} (${commentOf(table)}`,
    ...columns.map((column) => columnText(dataset, entry, column)),
    ...(keys.length > 0 ? [`  PRIMARY KEY (${keys.join(', ')})`] : []),
    ...(omitted > 0 ? [`  -- ${omitted} more columns are not shown`] : []),
    ');\n',
  ].join('\n');
}

export function columnText(dataset: Dataset, { table, origin: { db, sqlDialect } }: Entry, column: Column): string {
  const references = table.foreignKeys
    .filter((key) => key.column === column.name)
    .flatMap(({ refTable, refColumn }) => {
      const target = dataset.find({ db, table: refTable })?.table;
      if (target === undefined) return [];
      return ` REFERENCES ${sqlTableName(target, sqlDialect)}${refColumn && ` (${sqlName(refColumn, sqlDialect)})`}`;
    });
  const type = column.type && ` ${clip(column.type, MAX_COMMENT_LENGTH)}`;
  return `  ${sqlName(column.name, sqlDialect)}${type}${references.join('')},${commentOf(column)}`;
}

export function rowText(row: unknown[]): string {
  const valueText = (value: unknown): string => {
    if (typeof value === 'string') return `'${clip(value, MAX_VALUE_LENGTH).replaceAll("'", "''")}'`;
    return value instanceof Uint8Array ? '<bytes>' : String(value ?? 'NULL');
  };
  return `-- Example row: ${row.map(valueText).join(', ')}\n`;
}

function commentOf({ comment, aliases }: Pick<Column, 'comment' | 'aliases'>): string {
  const text = clip([comment, ...aliases].filter(Boolean).join('; '), MAX_COMMENT_LENGTH);
  return text && ` -- ${text}`;
}

export function headingOf(db: string): string {
  return `\n-- Database: ${clip(db, MAX_COMMENT_LENGTH)}\n`;
}
