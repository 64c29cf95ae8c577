import { DatabaseSync } from 'node:sqlite';
import type { DatabaseInput } from '../catalog/schema.ts';
import type { LiveDatabase } from './source.ts';

type TableInput = DatabaseInput['tables'][number];

/** The driver blocks the process while it waits for a writer. */
const BUSY_TIMEOUT_MS = 250;

const TABLES = `
  select list.name, list.type, master.sql from pragma_table_list list join sqlite_master master using (name)
  where list.schema = 'main' and master.type in ('table', 'view') and list.type != 'shadow'
    and list.name not like 'sqlite\\_%' escape '\\'
  order by list.name`;
const COLUMNS = 'select name, type, pk from pragma_table_xinfo(?) where hidden != 1';
// A key that names no column refers to the primary key.
const FOREIGN_KEYS = `
  select key."from" as "column", key."table" as refTable,
    coalesce(key."to", (select name from pragma_table_info(key."table") where pk = key.seq + 1)) as refColumn
  from pragma_foreign_key_list(?) key`;
const COMMENTED_LINE = /^((?:'[^']*'|[^'])*?)(?:--(.*)|\/\*(.*?)\*\/)/;
const FIRST_NAME = /^\s*(?:"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|(\S+))/;

export function openSqliteSource(name: string, path: string): LiveDatabase {
  return sqliteSource(name, new DatabaseSync(path, { readOnly: true, timeout: BUSY_TIMEOUT_MS }));
}

export function sqliteSource(name: string, connection: DatabaseSync): LiveDatabase {
  return {
    dialect: 'sqlite',
    readSchema: async () => ({ db: name, tables: readTables(connection) }),
    async check(sql: string): Promise<string | undefined> {
      try {
        // The validator has made sure that it is one query. Preparing it looks up its names.
        connection.prepare(sql);
        return undefined;
      } catch (error) {
        if (!isSqlMistake(error)) throw error;
        return (error as Error).message;
      }
    },
    rows: async (sql) =>
      connection.prepare(sql, { returnArrays: true, readBigInts: true }).all() as unknown as unknown[][],
    close: async () => connection.close(),
  };
}

/** As opposed to trouble with the file, such as a lock. The code is SQLITE_ERROR. */
function isSqlMistake(error: unknown): boolean {
  return (error as { errcode?: number }).errcode === 1;
}

function readTables(connection: DatabaseSync): TableInput[] {
  const query = <Row>(sql: string): ((...values: string[]) => Row[]) => {
    const statement = connection.prepare(sql);
    return (...values) => statement.all(...values) as Row[];
  };
  const columnsOf = query<{ name: string; type: string; pk: number }>(COLUMNS);
  const keysOf = query<{ column: string; refTable: string; refColumn: string }>(FOREIGN_KEYS);
  const tables = query<{ name: string; type: string; sql: string }>(TABLES)();
  // A key may spell its table's name in another case.
  const names = new Map(tables.map(({ name }) => [name.toLowerCase(), name]));
  return tables.flatMap(({ name, type, sql }) => {
    const comments = commentsIn(sql);
    try {
      const columns = columnsOf(name).map(({ name, type, pk }) => ({
        name,
        type,
        primaryKey: pk > 0,
        comment: comments.get(name),
      }));
      const foreignKeys = keysOf(name).map((key) => ({
        ...key,
        refTable: names.get(key.refTable.toLowerCase()) ?? key.refTable,
      }));
      return [{ name, columns, isView: type === 'view', comment: comments.get(''), foreignKeys }];
    } catch (error) {
      // A broken view, or a table of an extension that is not loaded, could not be queried either.
      if (isSqlMistake(error)) return [];
      throw error;
    }
  });
}

/**
 * SQLite has no comments but those that it keeps in a table's definition. One describes the last column on its line, or
 * with none there the next column. The table's own is under the empty name.
 */
function commentsIn(definition: string): Map<string, string> {
  const comments = new Map<string, string>();
  let above = '';
  for (const line of definition.split('\n')) {
    const [, code = line, dashed, starred] = (/--|\/\*/.test(line) && COMMENTED_LINE.exec(line)) || [];
    const comment = (dashed ?? starred ?? '').trim();
    const columns = code
      .replace(/^CREATE [^(]*\(?/, '')
      .replace(/'[^']*'|\([^()]*\)/g, '')
      .split(',');
    const name = FIRST_NAME.exec(columns.findLast((column) => /[^\s(]/.test(column)) ?? '')
      ?.slice(1)
      .join('');
    if (name !== undefined) comments.set(name, comment || above);
    else if (code.trim() !== '' && comment !== '') comments.set('', comment);
    above = code.trim() === '' ? comment : '';
  }
  return comments;
}
