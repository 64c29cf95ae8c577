import { constants, DatabaseSync } from 'node:sqlite';
import type { DatabaseInput } from '../catalog/schema.ts';
import { type LiveDatabase, NOT_A_QUERY, NOT_ONE, type Verdict } from './engine.ts';

type TableInput = DatabaseInput['tables'][number];

/** Short, because node:sqlite blocks the whole process while it waits for another's write lock. */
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

/** A SELECT can call these, and they write: the first rebuilds a full-text index, and the second runs ANALYZE. */
const WRITING_FUNCTION = 'optimize';
const WRITING_TABLE = 'pragma_optimize';
/** Strings and comments, and the names in quotes. */
const QUOTED_OR_COMMENT = /'[^']*'|--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|"([^"]*)"|`([^`]*)`|\[([^\]]*)\]/g;
const COMMENT = /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)/g;
/** A name before a bracket, except in `WITH name(columns) AS (`. */
const CALL = /\b(\w+)\s*\((?![^()]*\)\s*as\s*\()/gi;

/** Judges a text by SQLite's grammar, with no database. */
export function parseSqlite(sql: string): Verdict {
  using empty = new DatabaseSync(':memory:');
  try {
    // The grammar allows a view nothing but a SELECT, and its names are not looked up until it is used.
    const view = `create temp view query as ${sql}`;
    // node:sqlite prepares the first statement and silently ignores the rest.
    const rest = view.slice(empty.prepare(view).sourceSQL.length);
    if (/[^ \t\n\f\r;]/.test(rest.replace(COMMENT, ''))) return { problem: NOT_ONE };
  } catch (error) {
    const { message } = error as Error;
    if (/^near "(?:insert|update|delete|replace|create|alter|drop|pragma|attach|vacuum|into)"/i.test(message)) {
      return { problem: NOT_A_QUERY };
    }
    return { problem: message.replace('in views', 'here'), isSyntax: true };
  }
  const bare = sql.replace(QUOTED_OR_COMMENT, (_, a, b, c) => ` ${(a ?? b ?? c ?? '').replace(/\W/g, '_')} `);
  return { functions: [...bare.matchAll(CALL)].map(([, name]) => name as string), fields: [] };
}

export function openSqliteFile(name: string, path: string): LiveDatabase {
  return liveDatabase(name, new DatabaseSync(path, { readOnly: true, timeout: BUSY_TIMEOUT_MS }));
}

/** A database in memory, made by a script of our own. */
export function openSqliteScript(name: string, script: string): LiveDatabase {
  const connection = new DatabaseSync(':memory:');
  connection.exec(`${script}; pragma query_only = on`);
  return liveDatabase(name, connection);
}

function liveDatabase(name: string, connection: DatabaseSync): LiveDatabase {
  return {
    sqlDialect: 'sqlite',
    readSchema: async () => ({ db: name, tables: readTables(connection) }),
    // The grammar comes first, because merely preparing a PRAGMA can change the connection.
    check: async (sql) => parseSqlite(sql).problem ?? problemPreparing(connection, sql),
    rows: async (sql) =>
      connection.prepare(sql, { returnArrays: true, readBigInts: true }).all() as unknown as unknown[][],
    close: async () => connection.close(),
  };
}

/** Preparing a query looks up its names, and tells the authorizer all that it reads and calls, through views too. */
function problemPreparing(connection: DatabaseSync, query: string): string | undefined {
  let writes = false;
  connection.setAuthorizer((action, table, name) => {
    writes ||= action === constants.SQLITE_FUNCTION && name === WRITING_FUNCTION;
    writes ||= action === constants.SQLITE_READ && table?.toLowerCase() === WRITING_TABLE;
    return constants.SQLITE_OK;
  });
  try {
    connection.prepare(query);
    return writes ? NOT_A_QUERY : undefined;
  } catch (error) {
    if (!isSqlMistake(error)) throw error;
    return (error as Error).message;
  } finally {
    connection.setAuthorizer(null);
  }
}

/** Whether the code is SQLITE_ERROR, which blames the SQL. Other codes mean trouble with the file, such as a lock. */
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
 * Reads the SQL comments in a table's definition, by column name: SQLite has no COMMENT ON. A comment describes the
 * last column on its line, or else the next column. The table's own comment is under the empty name.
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
