import pg from 'pg';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../core/json.ts';
import { createPool } from '../../store/postgres-pool.ts';
import type { DatabaseInput } from '../catalog/schema.ts';
import { type Calls, type LiveDatabase, NOT_A_QUERY, NOT_ONE, type Verdict } from './engine.ts';

/** The tables, views and columns that the role may read. A schema is named only where the search path does not find it. */
const SCHEMA = `
  with named as (
    select c.oid, c.relname as name, c.relkind in ('v', 'f') as is_view,
      case when not pg_table_is_visible(c.oid) then n.nspname end as schema
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
      and n.nspname !~ '^(pg_|information_schema$)'
      and has_schema_privilege(n.oid, 'usage') and has_any_column_privilege(c.oid, 'select')
  ), keys as (
    select k.conrelid as oid, json_agg(json_build_object(
      'column', own.attname, 'refTable', concat_ws('.', target.schema, target.name), 'refColumn', ref.attname
    ) order by k.conname, own.attnum) as list
    from pg_constraint k join named target on target.oid = k.confrelid
    cross join unnest(k.conkey, k.confkey) as pair(own, ref)
    join pg_attribute own on own.attrelid = k.conrelid and own.attnum = pair.own
    join pg_attribute ref on ref.attrelid = k.confrelid and ref.attnum = pair.ref
    where k.contype = 'f' group by k.conrelid
  )
  select current_database() as db, coalesce(json_agg(json_strip_nulls(json_build_object(
    'name', t.name, 'schema', t.schema, 'comment', obj_description(t.oid, 'pg_class'), 'isView', t.is_view,
    'foreignKeys', keys.list,
    'columns', (
      select coalesce(json_agg(json_build_object(
        'name', a.attname, 'type', coalesce(
          (select 'enum(' || string_agg(quote_literal(enumlabel), ', ' order by enumsortorder) || ')'
            from pg_enum where enumtypid = a.atttypid),
          format_type(a.atttypid, a.atttypmod)
        ), 'comment', col_description(t.oid, a.attnum),
        'primaryKey', a.attnum = any (p.conkey)
      ) order by a.attnum), '[]')
      from pg_attribute a left join pg_constraint p on p.conrelid = t.oid and p.contype = 'p'
      where a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped
        and has_column_privilege(t.oid, a.attnum, 'select')
    )
  )) order by t.schema nulls first, t.name), '[]') as tables
  from named t left join keys using (oid)`;

/** Which of the called functions are volatile, and so may write. `random` and its like are volatile but harmless. */
const MAY_WRITE = `
  select proname from pg_proc f join pg_namespace n on n.oid = pronamespace
  where provolatile = 'v' and (
    nspname || '.' || proname = any ($1) or pg_function_is_visible(f.oid) and (
      proname = any ($1) or proname = any ($2) and proargtypes[0] in (select reltype from pg_class)
    )
  ) and not (nspname = 'pg_catalog' and proname ~ '^(random.*|clock_timestamp|timeofday|gen_random_uuid|pg_.*_size)$')`;

/** These classes of error say that the server failed, and not that the query is wrong. */
const SERVER_TROUBLE = /^(?:08|53|55|57|58|XX)/;

export function openPostgres(url: string): LiveDatabase {
  const pool = createPool(url, { max: 4, query_timeout: 70_000 });

  // The settings are made in each transaction, because a pooler such as PgBouncer does not keep a session's.
  const readOnly = async <T>(timeout: string, work: (client: pg.PoolClient) => Promise<T>): Promise<T> => {
    const client = await pool.connect();
    let isReusable = false;
    try {
      await client.query(`begin read only; set local statement_timeout = '${timeout}'; set local jit = off`);
      const result = await work(client);
      await client.query('rollback');
      isReusable = true;
      return result;
    } finally {
      client.release(!isReusable);
    }
  };

  return {
    sqlDialect: 'postgresql',
    readSchema: () => readOnly('60s', async (client) => (await client.query(SCHEMA)).rows[0] as DatabaseInput),
    check: (sql, { functions, fields }) =>
      readOnly('5s', async (client) => {
        const [writer] = (await client.query(MAY_WRITE, [functions, fields])).rows;
        if (writer)
          return `it calls ${writer.proname}, which is volatile and so may write. If it does not, declare it STABLE.`;
        try {
          // PREPARE neither plans nor runs the query, and the extended protocol takes only one statement.
          await client.query({ text: `prepare tokenwire as ${sql}`, queryMode: 'extended' } as pg.QueryConfig);
          await client.query('deallocate tokenwire');
          return undefined;
        } catch (error) {
          if (!(error instanceof pg.DatabaseError) || SERVER_TROUBLE.test(error.code ?? '')) throw error;
          return error.message;
        }
      }),
    rows: (text) =>
      readOnly('5s', async (client) => {
        const types = { getTypeParser: () => String };
        return (await client.query({ text, types, rowMode: 'array' })).rows;
      }),
    close: () => pool.end(),
  };
}

/** Judges a text by PostgreSQL's grammar, with no database. */
export async function parsePostgres(sql: string): Promise<Verdict> {
  // It reads its WebAssembly from beside its own file, so it is loaded in a way that bundlers do not follow.
  const load = process.getBuiltinModule('node:module').createRequire(import.meta.url);
  const { parse }: typeof import('libpg-query') = load('libpg-query');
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
