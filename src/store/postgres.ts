import { setTimeout as delay } from 'node:timers/promises';
import { Kysely, PostgresDialect, type PostgresPool, sql } from 'kysely';
import pg from 'pg';
import type { Append, Backend, Hint, Lock } from './backend.ts';
import { Mutex } from './mutex.ts';
import { createPool, type Pool } from './postgres-pool.ts';
import type { Db, Tables } from './schema.ts';
import { StoreError, throwStoreError } from './store-error.ts';

const NOW = '(extract(epoch from clock_timestamp()) * 1000)::bigint';
const CHANNEL = 'tokenwire';
const LOCK_SPACE = 0x746f6b77;
const LOCK_KEYS: Record<Lock, number> = { runs: 1, logs: 2 };
const RELISTEN_MS = 1000;
/** An instance that is frozen this long loses its locks, well before its lease. */
const FROZEN_AFTER = '5s';
const EVICT_MS = 1000;

// One statement, so that a paused process holds no transaction open. It writes only if `lease` matches a row.
const APPEND = `
  with lease as (
    update tw_instances set batch = $2, lease_until = ${NOW} + $3 where id = $1 and batch = $2::bigint - 1 returning id
  ), journal as (
    insert into tw_journal (instance_id, batch, entries) select id, $2, $4 from lease
  ), ended as (
    update tw_runs set status = e.status, last_seq = e.last_seq, answer = e.answer, error = e.error,
      timing = e.timing, attempts = e.attempts, usage = e.usage, ui_output = e.ui_output,
      size = tw_runs.size + e.size, ended_at = ${NOW}
    from lease, unnest($5::text[], $6::text[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::text[],
      $12::text[], $13::text[], $14::bigint[]) as e(id, status, last_seq, answer, error, timing, attempts, usage, ui_output, size)
    where tw_runs.id = e.id
  )
  select pg_notify('${CHANNEL}', 'journal ' || id) from lease`;
const ENDING_COLUMNS = [
  'runId',
  'status',
  'lastSeq',
  'answer',
  'error',
  'timing',
  'attempts',
  'usage',
  'uiOutput',
  'size',
] as const;

// PostgreSQL has no timeout for a client that stops in the middle of sending a statement or of taking its result. This
// ends such a connection, but only if it is an instance's and holds up another instance.
const EVICT_FROZEN = `
  with ours as (
    select * from pg_stat_activity where datname = current_database() and (
      application_name = current_setting('application_name')
      or pid in (select pid from pg_locks where locktype = 'advisory' and classid = ${LOCK_SPACE}))
  )
  select pg_terminate_backend(pid) from ours
  where wait_event_type = 'Client' and state_change < clock_timestamp() - interval '${FROZEN_AFTER}'
    and pid in (select unnest(pg_blocking_pids(pid)) from ours where wait_event_type = 'Lock')`;

interface Connection {
  query(query: string | pg.QueryConfig, values?: unknown[]): Promise<pg.QueryResult>;
  release(): void;
}

export function openPostgres(url: string): Backend {
  const pool = createPool(url, { max: 10 });
  // Commits have a connection of their own, so that readers cannot starve them.
  const appendPool = createPool(url, { max: 1 });
  const listenPool = createPool(url, { max: 1 });
  const closing = new AbortController();
  const kyselyPool = { ...pool, connect: () => connectTo(pool) } as unknown as PostgresPool;
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: kyselyPool }) });
  // Queueing here keeps a burst of requests from filling the pool with connections that only wait for a lock.
  const queues: Record<Lock, Mutex> = { runs: new Mutex(), logs: new Mutex() };

  const locked = <T>(locks: Lock[], work: (db: Db) => Promise<T>): Promise<T> => {
    // If this fails, the wait goes on until the query times out, which is reported.
    const evicting = setInterval(() => queryOn(pool, EVICT_FROZEN).catch(() => {}), EVICT_MS);
    const opening = [
      `set local idle_in_transaction_session_timeout = '${FROZEN_AFTER}'`,
      ...locks.map((lock) => `select pg_advisory_xact_lock(${LOCK_SPACE}, ${LOCK_KEYS[lock]})`),
    ];
    return db
      .transaction()
      .setIsolationLevel('read committed')
      .execute(async (transaction) => {
        await sql.raw(opening.join(';')).execute(transaction);
        return work(transaction);
      })
      .finally(() => clearInterval(evicting));
  };

  return {
    db,
    now: sql.raw<number>(NOW),
    beforeText: '',
    canFailOver: true,
    async append({ instanceId, batch, leaseMs, entries, endings }: Append): Promise<number | undefined> {
      const columns = ENDING_COLUMNS.map((name) => endings.map((ending) => ending[name]));
      const values = [instanceId, batch, leaseMs, entries, ...columns];
      if ((await queryOn(appendPool, { name: 'append', text: APPEND, values })).rowCount === 1) return batch;
      const lease = { text: 'select batch from tw_instances where id = $1', values: [instanceId] };
      return (await queryOn(appendPool, lease)).rows[0]?.batch;
    },
    exclusively: (locks, work) => queues[locks[0]].hold(() => locked(locks, work)),
    snapshot: (work) => db.transaction().setIsolationLevel('repeatable read').execute(work),
    async hint({ kind, instanceId }: Hint): Promise<void> {
      await queryOn(pool, { text: 'select pg_notify($1, $2)', values: [CHANNEL, `${kind} ${instanceId}`] });
    },
    onHint: (listener) => void listen(listenPool, listener, closing.signal),
    // Deleted rows stay in the server's files until it vacuums them.
    scrub: async () => {},
    async close(): Promise<void> {
      if (closing.signal.aborted) return;
      closing.abort();
      await Promise.all([listenPool.end(), appendPool.end(), pool.end()]);
    },
  };
}

/** A connection is not used again after a timeout: the query may still be running, and inside a transaction. */
async function connectTo(pool: Pool): Promise<Connection> {
  const client = await pool.connect().catch(throwStoreError);
  let failure: StoreError | undefined;
  return {
    async query(query, values): Promise<pg.QueryResult> {
      if (failure) throw failure;
      return client.query(query, values).catch((cause: unknown) => {
        const error = new StoreError(cause);
        if (!(cause instanceof pg.DatabaseError) || isFatal(cause)) failure = error;
        throw error;
      });
    },
    release: () => client.release(failure !== undefined),
  };
}

/** Whether the server is ending the connection, or has become a replica, in which case a new one may reach the primary. */
function isFatal({ code = '' }: pg.DatabaseError): boolean {
  return code.startsWith('57P') || code === '25006';
}

async function queryOn(pool: Pool, query: string | pg.QueryConfig): Promise<pg.QueryResult> {
  const connection = await connectTo(pool);
  return connection.query(query).finally(connection.release);
}

/** Listens for hints through restarts of the server, until the signal aborts. */
async function listen(pool: Pool, listener: (hint: Hint) => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const { promise: isOver, resolve: end } = Promise.withResolvers<unknown>();
    signal.addEventListener('abort', end);
    const client = await pool.connect().catch(() => void end(undefined));
    client?.on('error', end).on('end', () => end(undefined));
    client?.on('notification', ({ payload = '' }) => {
      const [kind, instanceId = ''] = payload.split(' ');
      if (kind === 'journal' || kind === 'stop') listener({ kind, instanceId });
    });
    client?.query(`listen ${CHANNEL}`).catch(end);
    await isOver;
    signal.removeEventListener('abort', end);
    client?.release(true);
    await delay(RELISTEN_MS, undefined, { signal }).catch(() => {});
  }
}
