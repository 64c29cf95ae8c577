import type { SqlDialect, Verdict } from './engine.ts';
import { withoutQuoted } from './quoting.ts';

export const MAX_SQL_LENGTH = 100_000;

// Functions that write, lock, signal or read the server's files, although a SELECT calls them.
const EFFECTFUL_IN_POSTGRES =
  /^(?:nextval|setval|set_config|setseed|txid_current|lo_(?:creat|create|import|export|unlink|put|from_bytea|truncate\w*)|lowrite|dblink\w*|(?:query|cursor)_to_xml\w*|ts_stat|ts_rewrite|pg_(?:sleep|terminate|cancel|reload|rotate|read|ls|file|stat_file|stat_reset|stat_statements_reset|(?:try_)?advisory|notify|create|drop|copy|import|switch|promote|backup|logical|replication|wal_replay|log_)\w*)$/i;
const EFFECTFUL_ELSEWHERE =
  /^(?:load_extension|load_file|readfile|writefile|fts3_tokenizer|sleep|benchmark|get_lock)$/i;

/** Checks that the text is one read-only query, by the database's own parser. With no SQL dialect, by either's. */
export async function validateSql(sql: string, sqlDialect?: SqlDialect): Promise<Verdict> {
  if (sql.length > MAX_SQL_LENGTH) return { problem: `it is longer than the limit of ${MAX_SQL_LENGTH} characters` };
  // Both parsers stop reading at a NUL, so whatever follows it would go unchecked.
  if (sql.includes('\0')) return { problem: 'it holds a NUL character' };
  // Both parsers take a full-width comma or bracket for a letter, so `id，name` would pass as one name.
  if (/，|\s（/.test(withoutQuoted(sql))) return { problem: 'it has a full-width comma or bracket outside quotes' };
  const verdict = await (sqlDialect === 'sqlite' ? bySqlite(sql) : sqlDialect ? byPostgres(sql) : byEither(sql));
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

// An engine is loaded on first use, with its driver.
const byPostgres = async (sql: string): Promise<Verdict> => (await import('./postgres.ts')).parsePostgres(sql);
const bySqlite = async (sql: string): Promise<Verdict> => (await import('./sqlite.ts')).parseSqlite(sql);
