import { sql } from 'kysely';
import type { Answer } from '../core/answer.ts';
import type { Attempt, RunStatus, RunTiming } from '../core/relay-types.ts';
import type { Failure } from '../core/stream-error.ts';
import { type Admission, findPrecedents, type Idempotency, type NewRun, type RunLimits } from './admission.ts';
import { AdmissionQueue } from './admission-queue.ts';
import type { Backend, EndingRow } from './backend.ts';
import { type RunRecord, type RunState, STATE_COLUMNS, toRunRecord, toRunState } from './records.ts';
import { IS_RUNNING, type StopReason } from './schema.ts';
import { packJournal, type Slice } from './slices.ts';

export interface RunEnding {
  runId: string;
  status: Exclude<RunStatus, 'running'>;
  lastSeq: number;
  answer: Answer;
  error: Failure | null;
  timing?: RunTiming;
  attempts?: Attempt[];
}

export interface Commit {
  instanceId: string;
  batch: number;
  leaseMs: number;
  slices: Slice[];
  endings: RunEnding[];
}

/** A run's row, from admission to its one ending. */
export class Runs {
  readonly #backend: Backend;
  readonly #admissions: AdmissionQueue;

  constructor(backend: Backend) {
    this.#backend = backend;
    this.#admissions = new AdmissionQueue(backend);
  }

  admit(run: NewRun, limits: RunLimits): Promise<Admission> {
    return this.#admissions.admit(run, limits);
  }

  async findRepeated(userId: string, idempotency: Idempotency): Promise<Admission | undefined> {
    return (await findPrecedents(this.#backend.db, [{ userId, idempotency }]))[0];
  }

  /** Stores events and endings together, or nothing. False means that the lease is gone. Safe to repeat. */
  commit({ instanceId, batch, leaseMs, slices, endings }: Commit): Promise<boolean> {
    return this.#backend.append({
      instanceId,
      batch,
      leaseMs,
      entries: packJournal(slices),
      endings: endings.map(toRow),
    });
  }

  async state(id: string): Promise<RunState | undefined> {
    const row = await this.#backend.db
      .selectFrom('tw_runs')
      .select(STATE_COLUMNS)
      .where('id', '=', id)
      .executeTakeFirst();
    return row && toRunState(row);
  }

  async get(id: string): Promise<RunRecord | undefined> {
    const row = await this.#backend.db.selectFrom('tw_runs').selectAll().where('id', '=', id).executeTakeFirst();
    return row && toRunRecord(row);
  }

  /** Like `get`, once any admission that is still committing has done so. */
  async getSettled(id: string): Promise<RunRecord | undefined> {
    await this.#backend.exclusively(['runs'], async () => {});
    return this.get(id);
  }

  async requestStop({ id, instanceId }: RunState, reason: StopReason): Promise<void> {
    await this.#backend.db
      .updateTable('tw_runs')
      .set({ stop_requested: reason })
      .where('id', '=', id)
      .where(IS_RUNNING)
      .execute();
    await this.#backend.hint({ kind: 'stop', instanceId });
  }

  async markDelivered(id: string): Promise<void> {
    await this.#backend.db.updateTable('tw_runs').set({ was_delivered: 1 }).where('id', '=', id).execute();
  }

  /** An instance's running runs: all, or those that were asked to stop. */
  runningOn(instanceId: string, which: 'all' | 'stopped'): Promise<{ id: string; reason: StopReason | null }[]> {
    return this.#backend.db
      .selectFrom('tw_runs')
      .select(['id', 'stop_requested as reason'])
      .where(IS_RUNNING)
      .where('instance_id', '=', instanceId)
      .$if(which === 'stopped', (query) => query.where('stop_requested', 'is not', null))
      .execute();
  }

  /** Ends a run whose owner is fenced and whose journal is compacted. False if another instance got there first. */
  closeOut(ending: RunEnding, lastEvent: string): Promise<boolean> {
    const { runId, status, lastSeq, answer, error } = toRow(ending);
    return this.#backend.exclusively(['logs'], async (db) => {
      const { numUpdatedRows } = await db
        .updateTable('tw_runs')
        .set({
          status,
          last_seq: lastSeq,
          answer,
          error,
          size: sql`size + ${answer.length}`,
          ended_at: this.#backend.now,
        })
        .where('id', '=', runId)
        .where(IS_RUNNING)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) return false;
      await db.insertInto('tw_segments').values({ run_id: runId, last_seq: lastSeq, events: lastEvent }).execute();
      return true;
    });
  }
}

function toRow({ answer, error, timing, attempts, ...rest }: RunEnding): EndingRow {
  return {
    ...rest,
    answer: JSON.stringify(answer),
    error: error && JSON.stringify(error),
    timing: timing ? JSON.stringify(timing) : null,
    attempts: attempts ? JSON.stringify(attempts) : null,
  };
}
