import { sql } from 'kysely';
import type { Answer } from '../core/answer.ts';
import type { JsonObject } from '../core/json.ts';
import { packAnswer } from '../core/packed-answer.ts';
import type { Attempt, RunStatus, RunTiming } from '../core/relay-types.ts';
import type { Failure } from '../core/stream-error.ts';
import { type Admission, findPrecedents, type Idempotency, type NewRun, type RunLimits } from './admission.ts';
import { AdmissionQueue } from './admission-queue.ts';
import type { Backend, EndingRow } from './backend.ts';
import { insertSegments } from './compaction.ts';
import { RecentAppends } from './recent-appends.ts';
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
  /** An agent's answer as the AI SDK's chunks. */
  uiOutput?: JsonObject[];
}

export interface Commit {
  instanceId: string;
  batch: number;
  leaseMs: number;
  slices: Slice[];
  endings: RunEnding[];
}

/**
 * - `stored`: as usual.
 * - `mended`: stored, after earlier commits that the database had lost were written again.
 * - `gap`: not stored, because the database has lost commits that are no longer in memory.
 * - `fenced`: not stored, because the lease is gone.
 */
export type CommitOutcome = 'stored' | 'mended' | 'gap' | 'fenced';

/** A run's row, from admission to its one ending. */
export class Runs {
  readonly #backend: Backend;
  readonly #admissions: AdmissionQueue;
  readonly #recent = new RecentAppends();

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

  /** Stores events and endings together, or nothing, and never after a batch that is missing. Safe to repeat. */
  async commit({ instanceId, batch, leaseMs, slices, endings }: Commit): Promise<CommitOutcome> {
    const append = { instanceId, batch, leaseMs, entries: packJournal(slices), endings: endings.map(toRow) };
    let outcome: CommitOutcome = 'stored';
    let last = await this.#backend.append(append);
    while (last !== undefined && last < batch) {
      const next = last + 1 === batch ? append : this.#recent.get(instanceId, last + 1);
      if (next === undefined) return 'gap';
      outcome = 'mended';
      last = await this.#backend.append(next);
    }
    if (last === undefined) return 'fenced';
    if (this.#backend.canFailOver) this.#recent.add(append);
    return outcome;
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

  /** Resolves once every admission that is under way, on any instance, has committed or failed. */
  awaitAdmissions(): Promise<void> {
    return this.#backend.exclusively(['runs'], async () => {});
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
    const { runId, status, lastSeq, answer, error, usage, uiOutput, size } = toRow(ending);
    return this.#backend.exclusively(['logs'], async (db) => {
      const { numUpdatedRows } = await db
        .updateTable('tw_runs')
        .set({
          status,
          last_seq: lastSeq,
          answer,
          error,
          usage,
          ui_output: uiOutput,
          size: sql`size + ${size}`,
          ended_at: this.#backend.now,
        })
        .where('id', '=', runId)
        .where(IS_RUNNING)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) return false;
      await insertSegments(db, [{ run_id: runId, last_seq: lastSeq, events: lastEvent }]);
      return true;
    });
  }
}

function toRow({ answer, error, timing, attempts, uiOutput, ...rest }: RunEnding): EndingRow {
  const answerJson = JSON.stringify(packAnswer(answer));
  const uiJson = uiOutput ? JSON.stringify(uiOutput) : null;
  return {
    ...rest,
    answer: answerJson,
    uiOutput: uiJson,
    size: answerJson.length + (uiJson?.length ?? 0),
    error: error && JSON.stringify(error),
    timing: timing ? JSON.stringify(timing) : null,
    attempts: attempts ? JSON.stringify(attempts) : null,
    usage: JSON.stringify(answer.usage),
  };
}
