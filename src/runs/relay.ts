import type { Answer } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import type { User } from '../core/user.ts';
import type { Idempotency } from '../store/admission.ts';
import type { RunRecord, RunState } from '../store/records.ts';
import type { StopReason } from '../store/schema.ts';
import type { Sessions } from '../store/sessions.ts';
import type { Store } from '../store/store.ts';
import type { UsageLedger } from '../store/usage.ts';
import { eraseUser } from './erasure.ts';
import { Instance } from './instance.ts';
import type { Outlet, Reader } from './reader.ts';
import { replay } from './reaper.ts';
import { checkScope, notFound, Refusal } from './refusal.ts';
import { type RunRequest, Starter } from './starter.ts';
import type { Limits, Observer } from './types.ts';
import { atMost, until } from './waiting.ts';

export type AnsweredRun = RunRecord & { answer: Answer };

/** How long a Stop waits to report the ending. An owner that has crashed takes longer. */
const STOP_WAIT_MS = 3000;
/** For each step of closing, since a store that hangs must not hang a deploy. */
const CLOSE_GRACE_MS = 3000;

/** What the doors call. Every method takes the user, and treats another user's runs and sessions as absent. */
export class Relay {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #instance: Instance;
  readonly #starter: Starter;

  static async start(store: Store, limits: Limits, observer: Observer): Promise<Relay> {
    try {
      return new Relay(store, limits, await Instance.start(store, limits, observer));
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  private constructor(store: Store, limits: Limits, instance: Instance) {
    this.#store = store;
    this.#limits = limits;
    this.#instance = instance;
    this.#starter = new Starter(store, limits, instance, (run) => this.stop(run, STOP_WAIT_MS, 'superseded'));
  }

  get sessions(): Sessions {
    return this.#store.sessions;
  }

  get usage(): UsageLedger {
    return this.#store.usage;
  }

  get status(): 'ready' | 'draining' | 'store_unavailable' {
    if (this.#starter.isDraining) return 'draining';
    return this.#instance.isHealthy ? 'ready' : 'store_unavailable';
  }

  get load(): { runs: number; readers: number } {
    return { runs: this.#instance.runs.size, readers: this.#instance.delivery.readerCount };
  }

  /** Starts a run, or finds the one that the same request started before. */
  startRun(request: RunRequest): Promise<RunState & { isNew: boolean }> {
    return this.#starter.start(request);
  }

  /** The run that the same request started before, if there is one. */
  findRepeated(user: User, idempotency: Idempotency): Promise<RunState | undefined> {
    return this.#starter.findRepeated(user, idempotency);
  }

  async findRun(user: User, runId: string): Promise<RunState> {
    return readable(user, this.#instance.runs.get(runId)?.state ?? (await this.#store.runs.state(runId)));
  }

  async getRun(user: User, runId: string): Promise<AnsweredRun> {
    return this.#store.reads.run(
      user.id,
      async () => {
        // Another user's run is refused before its text is read.
        await this.findRun(user, runId);
        return this.#answered(readable(user, await this.#store.runs.get(runId)));
      },
      ({ size }) => size,
    );
  }

  /** Gives a run that is under way the answer that it has stored so far, its timing and its attempts. */
  withAnswer(run: RunRecord): Promise<AnsweredRun> {
    return run.answer === null ? this.#store.reads.run(run.userId, () => this.#answered(run)) : this.#answered(run);
  }

  async #answered(run: RunRecord): Promise<AnsweredRun> {
    if (run.answer !== null) return { ...run, answer: run.answer };
    const own = this.#instance.runs.get(run.id);
    const [timing, attempts] = [own?.timeline.build() ?? null, own?.attempts ?? []];
    return { ...run, timing, attempts, answer: (await replay(this.#store.logs, run.id)).build() };
  }

  /** Passes on every event that the run has stored so far. There are none once its log has expired. */
  replay(run: RunState, onEvent: (event: StreamEvent) => void): Promise<void> {
    return this.#store.reads.run(run.userId, async () => {
      for await (const { events } of this.#store.logs.pages(run.id))
        for (const line of events) onEvent(deserialiseEvent(line));
    });
  }

  /** Refuses a cursor that cannot be read from, and a reader past the limit. Call it before `read`, while a status can still be sent. */
  async admitReader(run: RunState, cursor: number): Promise<void> {
    if (!run.hasLog) throw new Refusal('log_expired', "The run's events have expired. Its answer is still stored.");
    const ownHead = this.#instance.runs.get(run.id)?.committedSeq ?? 0;
    const { reads, logs } = this.#store;
    const readHead = async (): Promise<number> => (await logs.read(run.id, cursor))?.head ?? 0;
    if (cursor > ownHead && cursor > (run.lastSeq ?? (await reads.run(run.userId, readHead)))) {
      throw new Refusal('bad_cursor', `The run has no event ${cursor}`);
    }
    const { maxReadersPerRun } = this.#limits;
    if (!this.#instance.delivery.reserve(run.id, maxReadersPerRun)) {
      throw new Refusal('too_many_readers', `The run has reached the limit of ${maxReadersPerRun} readers`);
    }
  }

  /** Sends the run's events after the cursor to the outlet. Close the reader when its client leaves. */
  read(run: RunState, cursor: number, outlet: Outlet): Reader {
    const reader = this.#instance.delivery.add(run, cursor, outlet);
    if (this.#instance.runs.get(run.id)?.committedSeq !== cursor) reader.catchUp();
    return reader;
  }

  hasReaders(run: RunState): boolean {
    return this.#instance.delivery.readersOf(run.id) > 0;
  }

  /** Notes that a client with no cursor was sent the ending. If the note is lost, the client is sent it again. */
  markDelivered(run: RunState): void {
    this.#store.runs.markDelivered(run.id).catch(() => {});
  }

  /** Stops a run on whichever instance has it, and tells whether its ending was stored in time. */
  async stop(run: RunState, waitMs: number = STOP_WAIT_MS, reason: StopReason = 'stopped'): Promise<boolean> {
    if (run.status !== 'running') return true;
    const own = this.#instance.runs.get(run.id);
    if (own) own.cancel(reason);
    else await this.#store.runs.requestStop(run, reason);
    return until(waitMs, async () => (await this.#store.runs.state(run.id))?.status !== 'running');
  }

  async deleteSession(userId: string, sessionId: string): Promise<void> {
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.#store.sessions.delete(userId, sessionId);
      if (outcome === 'deleted') return;
      if (outcome === 'absent') throw notFound('session');
      // The wait covers the lease of an owner that has crashed.
      if (attempt === 3 || !(await this.stop(outcome, this.#limits.leaseMs + STOP_WAIT_MS))) {
        throw new Refusal('session_busy', "The session's run would not stop. Try again.", outcome.id);
      }
    }
  }

  /** Stops a user's runs, and removes them with all the user's sessions. */
  eraseUser(userId: string): Promise<void> {
    return eraseUser(this.#store.sessions, userId, (run) => this.stop(run, this.#limits.leaseMs + STOP_WAIT_MS));
  }

  /** Refuses new runs, lets those under way finish or interrupts them at the deadline, and ends all readers. */
  async close(drainMs: number, signal?: AbortSignal): Promise<void> {
    this.#starter.isDraining = true;
    const { runs, delivery } = this.#instance;
    const isIdle = (): boolean => runs.size === 0 && this.#starter.admitting === 0;
    await until(drainMs, () => isIdle() || signal?.aborted === true);
    for (const run of runs.values()) {
      run.stop('interrupted', { code: 'interrupted', message: 'The relay shut down before the answer ended' });
    }
    await until(CLOSE_GRACE_MS, isIdle);
    await atMost(CLOSE_GRACE_MS, this.#instance.close());
    delivery.dismiss(
      new StreamError({ code: 'truncated', message: 'This instance is shutting down, and the run goes on elsewhere' }),
    );
    await atMost(CLOSE_GRACE_MS, this.#store.close());
  }
}

function readable<Run extends RunState>(user: User, run: Run | undefined): Run {
  if (run?.userId !== user.id) throw notFound('run');
  checkScope(user, run.scope);
  return run;
}
