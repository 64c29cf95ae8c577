import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
} from 'kysely';
import type { Append, Backend } from './backend.ts';
import type { Db, Tables } from './schema.ts';
import { IN_MEMORY, type Result, type Statement } from './sqlite-connection.ts';
import { SqliteThread } from './sqlite-thread.ts';
import { WalUpkeep } from './sqlite-upkeep.ts';

const NOW = "cast(unixepoch('subsec') * 1000 as integer)";

// ?1 is the instance and ?2 its batch.
const IS_NEXT = 'exists (select 1 from tw_instances where id = ?1 and batch = ?2 - 1)';
const INSERT_ENTRIES = `insert into tw_journal (instance_id, batch, entries) select ?1, ?2, ?3 where ${IS_NEXT}`;
const END_RUN = `update tw_runs set status = ?4, last_seq = ?5, answer = ?6, error = ?7, timing = ?8, attempts = ?9,
  usage = ?10, ui_output = ?11, size = size + ?12, ended_at = ${NOW} where id = ?3 and ${IS_NEXT}`;
const RENEW = `update tw_instances set batch = ?2, lease_until = ${NOW} + ?3 where id = ?1 and batch = ?2 - 1`;
const LAST_BATCH = 'select batch from tw_instances where id = ?';

/** One thread writes and another reads, so that a long read delays no commit, and a wait for the lock no read. */
export async function openSqlite(path: string): Promise<Backend> {
  const writing = new SqliteThread(path);
  // A database in memory has only one connection.
  const reading = path === IN_MEMORY ? writing : new SqliteThread(path);
  const upkeep = path === IN_MEMORY ? undefined : new WalUpkeep(writing, reading);
  const close = async (): Promise<void> => {
    upkeep?.stop();
    // One after the other, because only the last connection to close removes the write-ahead log.
    await reading.close();
    await writing.close();
  };

  let pageSize: number;
  try {
    const { rows } = await writing.run([{ sql: 'pragma page_size' }]);
    pageSize = (rows[0] as { page_size: number }).page_size;
    await reading.run([]);
  } catch (error) {
    await close();
    throw error;
  }

  const write = transactionsOn(writing, 'begin immediate');
  return {
    db: queryingThrough(({ query, sql, parameters }) =>
      (query.kind === 'SelectQueryNode' ? reading : writing).run([{ sql, parameters }]),
    ),
    now: sql.raw<number>(NOW),
    // When SQLite moves rows between pages it leaves copies that `secure_delete` does not wipe. Padding pushes all text
    // onto overflow pages, which never move and are wiped.
    beforeText: `padding blob default (zeroblob(${pageSize})),`,
    canFailOver: false,
    async append(append: Append): Promise<number | undefined> {
      const { rows } = await writing.run(statementsOf(append));
      return (rows as { batch: number }[])[0]?.batch;
    },
    exclusively: (_locks, work) => write(work),
    snapshot: transactionsOn(reading, 'begin'),
    // Processes that share a file find each other's changes by polling.
    hint: async () => {},
    onHint: () => {},
    scrub: async () => upkeep?.scrub(),
    close,
  };
}

/** A whole commit, so that it takes one trip to the thread. */
function statementsOf({ instanceId, batch, leaseMs, entries, endings }: Append): Statement[] {
  return [
    { sql: 'begin immediate' },
    { sql: INSERT_ENTRIES, parameters: [instanceId, batch, entries] },
    ...endings.map(({ runId, status, lastSeq, answer, error, timing, attempts, usage, uiOutput, size }) => ({
      sql: END_RUN,
      parameters: [instanceId, batch, runId, status, lastSeq, answer, error, timing, attempts, usage, uiOutput, size],
    })),
    { sql: RENEW, parameters: [instanceId, batch, leaseMs] },
    { sql: 'commit' },
    { sql: LAST_BATCH, parameters: [instanceId] },
  ];
}

function transactionsOn(thread: SqliteThread, begin: string): Backend['snapshot'] {
  return (work) =>
    thread.hold(async (run) => {
      // `begin` travels with the first statement, which saves a trip.
      const unsent: Statement[] = [{ sql: begin }];
      const send = ({ sql, parameters }: Statement): Promise<Result> => run([...unsent.splice(0), { sql, parameters }]);
      try {
        const result = await work(queryingThrough(send));
        await send({ sql: 'commit' });
        return result;
      } catch (error) {
        // This fails if a statement did, since that has rolled back already.
        await send({ sql: 'rollback' }).catch(() => {});
        throw error;
      }
    });
}

class QueuingAdapter extends SqliteAdapter {
  /** Kysely would otherwise make reads wait for writes. Each thread has its own queue. */
  override get supportsMultipleConnections(): boolean {
    return true;
  }
}

/** Kysely as a builder of SQLite's queries, which `execute` runs. */
function queryingThrough(execute: (query: CompiledQuery) => Promise<Result>): Db {
  const connection: DatabaseConnection = {
    executeQuery: <Row>(query: CompiledQuery) => execute(query) as Promise<QueryResult<Row>>,
    streamQuery(): never {
      throw new Error('The store does not stream queries');
    },
  };
  return new Kysely<Tables>({
    dialect: {
      createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => connection }),
      createAdapter: () => new QueuingAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
  });
}
