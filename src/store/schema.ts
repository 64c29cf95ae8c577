import { type Generated, type Kysely, sql } from 'kysely';
import type { RunStatus, UsageRow } from '../core/relay-types.ts';

/** The user pressed Stop, or asked the session's next question. */
export type StopReason = 'stopped' | 'superseded';

/**
 * Times are milliseconds by the database's clock. All text from users and models is stored as JSON, whose escapes
 * carry the NULs and lone surrogates that PostgreSQL refuses.
 */
export interface Tables {
  tw_schema: { version: number };
  /** A row is a lease. Deleting it fences the process that held it: that process can write no more. */
  tw_instances: { id: string; lease_until: number; batch: number };
  tw_sessions: {
    user_id: string;
    id: string;
    title: string;
    system: string;
    turns: number;
    created_at: number;
    updated_at: number;
  };
  /** A run is also a turn of its session's history, unless it is unlisted. */
  tw_runs: {
    id: string;
    user_id: string;
    session_id: string;
    turn: number;
    instance_id: string;
    model: string;
    status: RunStatus;
    stop_requested: StopReason | null;
    /** A hash of the client's id for the question. Asking it again supersedes this turn and those after it. */
    message_key: string | null;
    is_superseded: Generated<number>;
    /** Whether a client with no cursor has been sent the run's ending. */
    was_delivered: Generated<number>;
    /** A hash, because SQLite cannot wipe a deleted key from the pages of an index. */
    idempotency_key: string | null;
    request_hash: string | null;
    last_seq: number | null;
    has_log: number;
    /** The length of `input`, `door_data`, `answer` and `ui_output`, so that a page can be sized before it is read. */
    size: number;
    created_at: number;
    ended_at: number | null;
    error: string | null;
    input: string;
    answer: string | null;
    /** What a token must grant to read the run. */
    scope: string | null;
    timing: string | null;
    attempts: string | null;
    door_data: string | null;
    ui_output: string | null;
    /** A copy of the answer's, so that counting need not parse the answer. Null until the end, and before format 3. */
    usage: string | null;
    /** Whether `tw_usage` includes the run. */
    is_counted: Generated<number>;
  };
  /** Totals of the runs that have ended. No row is ever deleted. */
  tw_usage: UsageRow;
  /** One row for each commit, with the new events of all the instance's runs. */
  tw_journal: { instance_id: string; batch: number; entries: string };
  /** The same events, moved here by run. Those written before format 3 have no checksum. */
  tw_segments: { run_id: string; last_seq: number; events: string; checksum: number | null };
}

/** The `turn` of an unlisted run, which has no session row and no prompt. A session's turns count from 1. */
export const UNLISTED = 0;

export type Db = Kysely<Tables>;

/** Each entry takes the store one version up. Released entries never change: add one. */
const MIGRATIONS: readonly ((beforeText: string) => string[])[] = [
  (beforeText) => [
    'create table tw_instances (id text primary key, lease_until bigint not null, batch bigint not null)',
    `create table tw_sessions (
      user_id text not null, id text not null, turns integer not null, created_at bigint not null,
      updated_at bigint not null, ${beforeText} title text not null, system text not null, primary key (user_id, id))`,
    'create index tw_sessions_recent on tw_sessions (user_id, updated_at, id)',
    `create table tw_runs (
      id text primary key, user_id text not null, session_id text not null, turn integer not null,
      instance_id text not null, model text not null, status text not null, stop_requested text,
      message_key text, is_superseded integer not null default 0, was_delivered integer not null default 0,
      idempotency_key text, request_hash text, last_seq bigint, has_log integer not null, size bigint not null,
      created_at bigint not null, ended_at bigint, ${beforeText} error text, input text not null, answer text)`,
    'create unique index tw_runs_turn on tw_runs (user_id, session_id, turn)',
    "create unique index tw_runs_running on tw_runs (user_id, session_id) where status = 'running'",
    "create index tw_runs_owner on tw_runs (instance_id, stop_requested) where status = 'running'",
    'create unique index tw_runs_key on tw_runs (user_id, idempotency_key) where idempotency_key is not null',
    'create index tw_runs_expiry on tw_runs (ended_at) where has_log = 1',
    `create table tw_journal (
      instance_id text not null, batch bigint not null, ${beforeText} entries text not null,
      primary key (instance_id, batch))`,
    `create table tw_segments (
      run_id text not null, last_seq bigint not null, ${beforeText} events text not null,
      primary key (run_id, last_seq))`,
  ],
  () => ['alter table tw_runs add column scope text', 'alter table tw_runs add column timing text'],
  () => [
    'alter table tw_runs add column attempts text',
    'alter table tw_runs add column door_data text',
    'alter table tw_segments add column checksum bigint',
    'alter table tw_runs add column usage text',
    'alter table tw_runs add column ui_output text',
    'alter table tw_runs add column is_counted integer not null default 0',
    'create index tw_runs_uncounted on tw_runs (ended_at) where is_counted = 0 and ended_at is not null',
    `create table tw_usage (
      day text not null, user_id text not null, model text not null, runs bigint not null, completed bigint not null,
      cancelled bigint not null, failed bigint not null, interrupted bigint not null, runs_without_usage bigint not null,
      input_tokens bigint not null, output_tokens bigint not null, cached_tokens bigint not null,
      reasoning_tokens bigint not null, primary key (user_id, day, model))`,
    'create index tw_usage_days on tw_usage (day, user_id, model)',
    'create index tw_sessions_expiry on tw_sessions (updated_at)',
  ],
];

/** Brings a store up to this release's version. Call it inside a transaction that excludes other instances. */
export async function migrate(db: Db, beforeText: string): Promise<void> {
  await sql`create table if not exists tw_schema (version integer not null)`.execute(db);
  const { version = 0 } = (await db.selectFrom('tw_schema').select('version').executeTakeFirst()) ?? {};
  if (version > MIGRATIONS.length) {
    throw new Error(`it has format version ${version}, and this release reads up to ${MIGRATIONS.length}`);
  }
  const statements = MIGRATIONS.slice(version).flatMap((migration) => migration(beforeText));
  for (const statement of statements) await sql.raw(statement).execute(db);
  // Written even when unchanged, so that a read-only store is refused at the start and not at the first run.
  await db.deleteFrom('tw_schema').execute();
  await db.insertInto('tw_schema').values({ version: MIGRATIONS.length }).execute();
}

/** Inline, because SQLite uses a partial index only when it sees the same literal. */
export const IS_RUNNING = sql<boolean>`status = 'running'`;
export const HAS_LOG = sql<boolean>`has_log = 1`;
export const UNCOUNTED = sql<boolean>`is_counted = 0 and ended_at is not null`;
