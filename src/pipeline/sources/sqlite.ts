import Sqlite from 'better-sqlite3';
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
// A key that names no column refers to the primary key, and names may differ in case.
const FOREIGN_KEYS = `
  select key."from" as "column", coalesce(master.name, key."table") as refTable,
    coalesce(key."to", (select name from pragma_table_info(key."table") where pk = key.seq + 1)) as refColumn
  from pragma_foreign_key_list(?) key
  left join sqlite_master master on master.type = 'table' and master.name = key."table" collate nocase`;
const COMMENTED_LINE = /^[\s,]*(?:"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([^\s(,]+))(?:'[^'\n]*'|[^'\n])*?--(.*)/;

/** Opens a file, or the bytes of one. */
export function openSqliteSource(name: string, file: string | Buffer): LiveDatabase {
  const connection = new Sqlite(file, { readonly: true, fileMustExist: true, timeout: BUSY_TIMEOUT_MS });
  return {
    dialect: 'sqlite',
    readSchema: async () => ({ db: name, tables: readTables(connection) }),
    async check(sql: string): Promise<string | undefined> {
      try {
        return connection.prepare(sql).readonly ? undefined : 'it is not a read-only query';
      } catch (error) {
        if ((error as { code?: string }).code !== 'SQLITE_ERROR') throw error;
        return (error as Error).message;
      }
    },
    rows: async (sql) => connection.prepare(sql).raw().safeIntegers().all() as unknown[][],
    close: async () => void connection.close(),
  };
}

function readTables(connection: Sqlite.Database): TableInput[] {
  const columnsOf = connection.prepare<[string], { name: string; type: string; pk: number }>(COLUMNS);
  const keysOf = connection.prepare<[string], { column: string; refTable: string; refColumn: string }>(FOREIGN_KEYS);
  const tables = connection.prepare<[], { name: string; type: string; sql: string }>(TABLES).all();
  return tables.flatMap(({ name, type, sql }) => {
    const comments = commentsIn(sql);
    try {
      const columns = columnsOf
        .all(name)
        .map(({ name, type, pk }) => ({ name, type, primaryKey: pk > 0, comment: comments.get(name) }));
      return [
        { name, columns, isView: type === 'view', comment: comments.get('CREATE'), foreignKeys: keysOf.all(name) },
      ];
    } catch (error) {
      // A broken view, or a table of an extension that is not loaded, could not be queried either.
      if ((error as { code?: string }).code === 'SQLITE_ERROR') return [];
      throw error;
    }
  });
}

/** SQLite has no comments but those that it keeps in a table's definition. Each is taken for its line's first word. */
function commentsIn(definition: string): Map<string, string> {
  const found = definition.split('\n').map((line) => (line.includes('--') ? COMMENTED_LINE.exec(line) : null));
  return new Map(
    found.flatMap((match) => (match ? [[match.slice(1, 5).join(''), (match[5] as string).trim()] as const] : [])),
  );
}
