import { asArray, asObject, asString, isObject, type JsonObject } from '../../core/json.ts';
import { withoutQuoted } from './sql-text.ts';

export const SQL_DIALECTS = ['sqlite', 'postgresql'] as const;
export type SqlDialect = (typeof SQL_DIALECTS)[number];

export const MAX_SQL_LENGTH = 100_000;

/** What a query calls, as far as its dialect's parser tells. */
export interface Calls {
  /** With their schema, where one is written. */
  functions: string[];
  /** The last names of `a.b`, which PostgreSQL takes for `b(a)` if there is no such column. */
  fields: string[];
}

export type Verdict = { problem: string; isSyntax?: true } | ({ problem?: undefined } & Calls);

export const NOT_A_QUERY = 'it is not a read-only query';
const NOT_ONE = 'it is more than one statement';

// Functions that write, lock, signal or read the server's files, although a SELECT calls them.
const EFFECTFUL_IN_POSTGRES =
  /^(?:nextval|setval|set_config|setseed|txid_current|lo_(?:creat|create|import|export|unlink|put|from_bytea|truncate\w*)|lowrite|dblink\w*|(?:query|cursor)_to_xml\w*|ts_stat|ts_rewrite|pg_(?:sleep|terminate|cancel|reload|rotate|read|ls|file|stat_file|stat_reset|stat_statements_reset|(?:try_)?advisory|notify|create|drop|copy|import|switch|promote|backup|logical|replication|wal_replay|log_)\w*)$/i;
const EFFECTFUL_ELSEWHERE =
  /^(?:load_extension|load_file|readfile|writefile|fts3_tokenizer|sleep|benchmark|get_lock)$/i;

/** Checks that the text is one read-only query, with the database's own parser. With no dialect, either may accept it. */
export async function validateSql(sql: string, dialect?: SqlDialect): Promise<Verdict> {
  if (sql.length > MAX_SQL_LENGTH) return { problem: `it is longer than the limit of ${MAX_SQL_LENGTH} characters` };
  // Both parsers stop at one, and would pass whatever follows it.
  if (sql.includes('\0')) return { problem: 'it holds a NUL character' };
  // Both take these for letters of a name.
  if (/，|\s（/.test(withoutQuoted(sql))) return { problem: 'it has a full-width comma or bracket outside quotes' };
  const verdict = await (dialect === 'sqlite' ? bySqlite(sql) : dialect ? byPostgres(sql) : byEither(sql));
  if (verdict.problem !== undefined) return verdict;
  const called = verdict.functions.map((name) => name.slice(name.lastIndexOf('.') + 1));
  const effectful =
    [...called, ...verdict.fields].find((name) => EFFECTFUL_IN_POSTGRES.test(name)) ??
    called.find((name) => EFFECTFUL_ELSEWHERE.test(name));
  return effectful ? { problem: `it calls ${effectful}, which is not read-only` } : verdict;
}

async function byEither(sql: string): Promise<Verdict> {
  // Databases disagree on where these quotes and comments end, so one may see a statement where another sees text.
  const body = sql.replace(/;[ \t]{0,40}(?:--[^\n\r;]*|\/\*[^;*!]*\*\/)$/, '');
  if ((/;\s*[^\s;]/.test(body) && /[\\$[`]|\/\*|--\S/.test(body)) || /\/\*M?!/.test(sql)) {
    return { problem: "some databases would read it as more than a query. Set the catalog's dialect." };
  }
  const verdict = await byPostgres(sql);
  return 'isSyntax' in verdict ? bySqlite(sql) : verdict;
}

async function byPostgres(sql: string): Promise<Verdict> {
  const { parse } = await import('libpg-query');
  let statements: JsonObject[];
  try {
    statements = ((await parse(sql)).stmts ?? []).map(({ stmt }) => asObject(stmt));
  } catch (error) {
    return { problem: (error as Error).message, isSyntax: true };
  }
  if (statements.length > 1) return { problem: NOT_ONE };
  if (statements[0]?.SelectStmt === undefined) return { problem: NOT_A_QUERY };

  const calls: Calls = { functions: [], fields: [] };
  // A loop, because a long chain of operators nests deeper than the stack allows.
  for (const pending: unknown[] = statements; pending.length > 0; ) {
    for (const [kind, value] of Object.entries(pending.pop() as object)) {
      if (/^(?:(?!Select)\w+Stmt|intoClause|lockingClause)$/.test(kind)) return { problem: NOT_A_QUERY };
      if (kind === 'ParamRef') return { problem: 'it has a placeholder where a value belongs' };
      if (kind === 'funcname') calls.functions.push(namesIn(value).slice(-2).join('.'));
      if (kind === 'fields' || kind === 'indirection')
        calls.fields.push(...namesIn(value).slice(kind === 'fields' ? 1 : 0));
      if (isObject(value) || Array.isArray(value)) pending.push(value);
    }
  }
  return calls;
}

function namesIn(list: unknown): string[] {
  return asArray(list).map((item) => asString(asObject(asObject(item).String).sval));
}

/** Strings and comments, and the names in quotes. */
const SQLITE_NOISE = /'[^']*'|--.*|\/\*[\s\S]*?(?:\*\/|$)|"([^"]*)"|`([^`]*)`|\[([^\]]*)\]/g;

const SQLITE_COMMENT = /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)/g;

/** Not a name that WITH gives columns. */
const CALL = /\b(\w+)\s*\((?![^()]*\)\s*as\s*\()/gi;

async function bySqlite(sql: string): Promise<Verdict> {
  const { DatabaseSync } = await import('node:sqlite');
  using empty = new DatabaseSync(':memory:');
  try {
    // The grammar allows a view nothing but a SELECT, and its names are not looked up until it is used.
    const view = `create temp view query as ${sql}`;
    // The driver prepares the first statement, and ignores the rest without a word.
    const rest = view.slice(empty.prepare(view).sourceSQL.length);
    if (/[^\s;]/.test(rest.replace(SQLITE_COMMENT, ''))) return { problem: NOT_ONE };
  } catch (error) {
    const { message } = error as Error;
    if (/^near "(?:insert|update|delete|replace|create|alter|drop|pragma|attach|vacuum|into)"/i.test(message)) {
      return { problem: NOT_A_QUERY };
    }
    return { problem: message.replace('in views', 'here'), isSyntax: true };
  }
  const bare = sql.replace(SQLITE_NOISE, (_, a, b, c) => ` ${(a ?? b ?? c ?? '').replace(/\W/g, '_')} `);
  return { functions: [...bare.matchAll(CALL)].map(([, name]) => name as string), fields: [] };
}
