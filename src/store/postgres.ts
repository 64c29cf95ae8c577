import { Kysely, PostgresDialect, type PostgresPool, type PostgresPoolClient, sql } from 'kysely';
import pg from 'pg';
import type { Append, Backend, Hint, Lock } from './backend.ts';
import { connectionSettings, createPool } from './postgres-pool.ts';
import type { Db, Tables } from './schema.ts';
import { StoreError, throwStoreError } from './store-error.ts';

const NOW = '(extract(epoch from clock_timestamp()) * 1000)::bigint';
const CHANNEL = 'tokenwire';
const LOCK_SPACE = 0x746f6b77;
const LOCK_KEYS: Record<Lock, number> = { runs: 1, logs: 2 };
const RELISTEN_MS = 1000;

// One statement, so that a paused process holds no transaction open. Every write hangs on `lease`.
const APPEND = `
  with lease as (
    update tw_instances set batch = $2, lease_until = ${NOW} + $3 where id = $1 and batch < $2 returning id
  ), journal as (
    insert into tw_journal (instance_id, batch, entries) select id, $2, $4 from lease
  ), ended as (
    update tw_runs set status = e.status, last_seq = e.last_seq, answer = e.answer, error = e.error,
      timing = e.timing, attempts = e.attempts, size = size + length(e.answer), ended_at = ${NOW}
    from lease, unnest($5::text[], $6::text[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::text[])
      as e(id, status, last_seq, answer, error, timing, attempts)
    where tw_runs.id = e.id
  )
  select pg_notify('${CHANNEL}', 'journal ' || id) from lease`;

export function openPostgres(url: string): Backend {
  const pool = createPool(url, { max: 10 });
  // Commits have a connection of their own, so that readers cannot starve them.
  const appendPool = createPool(url, { max: 1 });
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: discardingAfterTimeouts(pool) }) });
  const turns = new Map<Lock | undefined, Promise<unknown>>();
  let stopListening = async (): Promise<void> => {};

  const locked = <T>(locks: Lock[], work: (db: Db) => Promise<T>): Promise<T> =>
    db
      .transaction()
      .setIsolationLevel('read committed')
      .execute(async (transaction) => {
        // A process that is paused in here loses its locks well before its lease.
        const taken = locks.map((lock) => `select pg_advisory_xact_lock(${LOCK_SPACE}, ${LOCK_KEYS[lock]})`);
        await sql
          .raw(["set local idle_in_transaction_session_timeout = '5s'", ...taken].join(';'))
          .execute(transaction);
        return work(transaction);
      });

  return {
    db,
    now: sql.raw<number>(NOW),
    beforeText: '',
    async append({ instanceId, batch, leaseMs, entries, endings }: Append): Promise<boolean> {
      const columns = (['runId', 'status', 'lastSeq', 'answer', 'error', 'timing', 'attempts'] as const).map((name) =>
        endings.map((ending) => ending[name]),
      );
      const values = [instanceId, batch, leaseMs, entries, ...columns];
      if ((await appendPool.query({ name: 'append', text: APPEND, values }).catch(throwStoreError)).rowCount === 1)
        return true;
      return (
        (await appendPool.query('select 1 from tw_instances where id = $1', [instanceId]).catch(throwStoreError))
          .rowCount === 1
      );
    },
    exclusively<T>(locks: Lock[], work: (db: Db) => Promise<T>): Promise<T> {
      // Queueing here keeps a burst of requests from filling the pool with connections that only wait.
      const result = (turns.get(locks[0]) ?? Promise.resolve()).then(() => locked(locks, work));
      turns.set(
        locks[0],
        result.catch(() => {}),
      );
      return result;
    },
    snapshot: (work) => db.transaction().setIsolationLevel('repeatable read').execute(work),
    async hint({ kind, instanceId }: Hint): Promise<void> {
      await pool.query('select pg_notify($1, $2)', [CHANNEL, `${kind} ${instanceId}`]).catch(throwStoreError);
    },
    onHint(listener: (hint: Hint) => void): void {
      stopListening = listen(connectionSettings(url), listener);
    },
    // Deleted rows stay in the server's files until it vacuums them.
    scrub: async () => {},
    async close(): Promise<void> {
      await Promise.all([stopListening(), appendPool.end(), pool.end()]);
    },
  };
}

/** A query that timed out here may still run there, and leave its connection inside a transaction. */
function discardingAfterTimeouts(pool: pg.Pool): PostgresPool {
  return {
    options: pool.options,
    end: () => pool.end(),
    async connect(): Promise<PostgresPoolClient> {
      const client = await pool.connect().catch(throwStoreError);
      let failure: unknown;
      const query = async (text: string, values: unknown[]): Promise<pg.QueryResult> => {
        if (failure !== undefined) throw new StoreError(failure);
        return client.query(text, values).catch((error: unknown) => {
          if (!(error instanceof pg.DatabaseError)) failure = error;
          throw new StoreError(error);
        });
      };
      return {
        query: query as unknown as PostgresPoolClient['query'],
        release: () => client.release(failure !== undefined),
      };
    },
  };
}

/** Listens for hints through restarts of the server, and returns how to stop. */
function listen(settings: pg.ClientConfig, listener: (hint: Hint) => void): () => Promise<void> {
  let client: pg.Client | undefined;
  let timer: NodeJS.Timeout | undefined;
  const connect = (): void => {
    const current = new pg.Client(settings);
    client = current;
    const reconnect = (): void => {
      if (client !== current) return;
      client = undefined;
      void current.end();
      timer = setTimeout(connect, RELISTEN_MS);
    };
    current.on('error', reconnect).on('end', reconnect);
    current.on('notification', ({ payload = '' }) => {
      const [kind, instanceId = ''] = payload.split(' ');
      if (kind === 'journal' || kind === 'stop') listener({ kind, instanceId });
    });
    current
      .connect()
      .then(() => current.query(`listen ${CHANNEL}`))
      .catch(reconnect);
  };
  connect();
  return async () => {
    const current = client;
    client = undefined;
    clearTimeout(timer);
    await current?.end();
  };
}
