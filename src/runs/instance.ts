import { randomUUID } from 'node:crypto';
import { setTimeout as delay, setImmediate } from 'node:timers/promises';
import { reasonOf } from '../core/reason.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import type { RunState } from '../store/records.ts';
import type { RunEnding } from '../store/runs.ts';
import type { Slice } from '../store/slices.ts';
import type { Store } from '../store/store.ts';
import { Chore } from './chore.ts';
import { Committer } from './committer.ts';
import { Delivery } from './delivery.ts';
import { reap } from './reaper.ts';
import { Run, type RunFacts } from './run.ts';
import type { Limits, Observer } from './types.ts';

const COMPACT_MS = 5000;
/** Batches stay in the journal at least this long, so that other instances find there what they were just told of. */
const FOLLOWERS_MS = 150;
const STOP_POLL_MS = 500;
const EXPIRE_MS = 60_000;
const COUNT_MS = 5000;
const MAX_SILENT_BEATS = 3;
const ADMISSION_LOST: Failure = { code: 'interrupted', message: 'The store has lost the run' };
const NEVER_STARTED: Failure = { code: 'interrupted', message: 'The store failed while the run was starting' };

/** This process among the others: its lease, the runs that it owns, and its share of the store's upkeep. */
export class Instance {
  readonly delivery: Delivery;
  /** The runs whose ending is not stored yet. */
  readonly runs = new Map<string, Run>();
  /** Runs whose admission failed in a way that may have stored them all the same. */
  readonly doubtful = new Set<string>();

  readonly #store: Store;
  readonly #limits: Limits;
  readonly #observer: Observer;
  readonly #renewal: Chore;
  readonly #compaction: Chore;
  readonly #chores: Chore[];
  #committer: Committer | undefined = undefined;
  #isRenewing = true;
  #isClosing = false;
  /** Beats since the store last confirmed a write, and since it last showed that a run could be admitted. */
  #silentBeats = 0;
  #blockedBeats = 0;

  static async start(store: Store, limits: Limits, observer: Observer): Promise<Instance> {
    const id = randomUUID();
    await store.leases.take(id, limits.leaseMs);
    return new Instance(id, store, limits, observer);
  }

  private constructor(id: string, store: Store, limits: Limits, observer: Observer) {
    this.#store = store;
    this.#limits = limits;
    this.#observer = observer;
    this.delivery = new Delivery(store, () => this.id, observer, limits.leaseMs);
    this.#beginLease(id);

    const chore = (what: string, intervalMs: number, work: () => Promise<void>): Chore =>
      new Chore(intervalMs, work, (error) => observer.trouble(`Cannot ${what}`, error));
    const inSteps = (what: string, intervalMs: number, step: () => Promise<boolean>): Chore =>
      chore(what, intervalMs, () => this.#repeat(step));
    const { logRetentionMs, sessionRetentionMs } = limits;
    const beatMs = Math.min(limits.leaseMs / 5, 1000);
    const stops = chore('look for stopped runs', STOP_POLL_MS, () => this.#applyStops());
    this.#renewal = chore('renew the lease', beatMs, () => this.#renew());
    this.#compaction = chore('compact the journal', COMPACT_MS, () => this.#compact());
    this.#chores = [
      stops,
      this.#renewal,
      this.#compaction,
      chore('watch the store', beatMs, () => this.#watchStore(beatMs)),
      chore('check that runs can be admitted', beatMs, () => this.#checkAdmissions()),
      // If this instance cannot reach the store, the others may not have either, and they get time to renew their leases.
      chore('close out interrupted runs', beatMs, async () => (this.isHealthy ? reap(store, observer) : undefined)),
      inSteps('count usage', COUNT_MS, () => store.usage.countSome()),
      inSteps('expire logs', Math.min(logRetentionMs, EXPIRE_MS), () => store.logs.expire(logRetentionMs)),
    ];
    if (sessionRetentionMs !== undefined) {
      const intervalMs = Math.min(sessionRetentionMs, EXPIRE_MS);
      this.#chores.push(inSteps('expire sessions', intervalMs, () => store.sessions.expire(sessionRetentionMs)));
    }
    store.onHint(({ kind, instanceId }) => {
      if (kind === 'journal') this.delivery.hint(instanceId);
      else if (instanceId === this.id) stops.run();
    });
  }

  /** Undefined between losing a lease and taking the next. */
  get id(): string | undefined {
    return this.#committer?.instanceId;
  }

  get isHealthy(): boolean {
    const isAnswering = Math.max(this.#silentBeats, this.#blockedBeats) <= MAX_SILENT_BEATS;
    return this.#isRenewing && isAnswering && this.#committer?.isFailing === false;
  }

  /** Takes charge of an admitted run, unless its lease has been lost since. */
  own(state: RunState, facts: RunFacts): Run | undefined {
    if (this.#committer?.instanceId !== state.instanceId) return undefined;
    const run = new Run(state, facts, this.#committer, this.#limits, this.#observer);
    this.runs.set(state.id, run);
    return run;
  }

  /** Gives up the lease, and then closes out any run that was still here, as it would a crashed instance's. */
  async close(): Promise<void> {
    this.#isClosing = true;
    await Promise.all([...this.#chores.map((chore) => chore.stop()), this.delivery.close()]);
    const id = this.#endLease();
    try {
      if (id !== undefined) await this.#store.leases.release(id);
      await reap(this.#store, this.#observer);
    } catch (error) {
      this.#observer.trouble('Cannot release the lease, which will lapse instead', error);
    }
  }

  #beginLease(id: string): void {
    const listener = {
      stored: (slice: Slice, ending: RunEnding | undefined) => this.#stored(slice, ending),
      journalFull: () => this.#compaction.run(),
      mended: () => void this.#stopUnstored(id),
      lost: (error?: unknown) => this.#lose(id, error),
    };
    this.#committer = new Committer(id, this.#store, this.#limits.leaseMs, listener, this.#observer);
  }

  #endLease(): string | undefined {
    const { id } = this;
    this.#committer?.close();
    this.#committer = undefined;
    for (const run of this.runs.values()) run.release();
    this.runs.clear();
    return id;
  }

  #stored(slice: Slice, ending: RunEnding | undefined): void {
    this.#silentBeats = 0;
    this.delivery.publish(slice, ending !== undefined);
    const run = ending && this.runs.get(slice.runId);
    if (run === undefined || ending === undefined) return;
    this.runs.delete(slice.runId);
    const { id, userId, sessionId } = run.state;
    const { status, answer, error, attempts = [] } = ending;
    this.#observer.finished({ id, userId, sessionId, ...run.facts, status, answer, error, attempts });
  }

  #lose(id: string, storeError?: unknown): void {
    if (this.id !== id) return;
    this.#observer.trouble(`The lease is lost, and ${this.runs.size} runs with it`, storeError);
    this.#endLease();
    if (storeError === undefined) {
      // Their ending comes from whichever instance reaps them.
      this.delivery.follow(id);
    } else {
      const message = `The relay cannot write to its store (${reasonOf(storeError)})`;
      this.delivery.dismiss(new StreamError({ code: 'interrupted', message }), id);
    }
    this.#renewal.run();
  }

  async #renew(): Promise<void> {
    const committer = this.#committer;
    const { leaseMs } = this.#limits;
    try {
      if (committer === undefined) {
        const newId = randomUUID();
        await this.#store.leases.take(newId, leaseMs);
        this.#beginLease(newId);
      } else {
        const { instanceId, batch } = committer;
        const stored = await this.#store.leases.renew(instanceId, leaseMs);
        if (stored === undefined) this.#lose(instanceId);
        else if (stored < batch) committer.mend();
      }
      this.#isRenewing = true;
      this.#silentBeats = 0;
    } catch (error) {
      this.#isRenewing = false;
      throw error;
    }
  }

  /** A store that hangs gives no error. Beats are counted, not time, so that a pause of this process is not blamed on it. */
  async #watchStore(beatMs: number): Promise<void> {
    this.#blockedBeats++;
    if (++this.#silentBeats * beatMs <= this.#limits.leaseMs + beatMs || this.id === undefined) return;
    this.#lose(this.id, new Error('it does not answer'));
  }

  /** Takes the lock that admissions need, to show that nothing is stuck on it, and then ends the doubtful runs. */
  async #checkAdmissions(): Promise<void> {
    const doubtful = [...this.doubtful];
    await this.#store.runs.awaitAdmissions();
    this.#blockedBeats = 0;
    for (const runId of doubtful) {
      const record = await this.#store.runs.get(runId);
      if (record) this.own(record, { model: record.model, input: record.input })?.stop('interrupted', NEVER_STARTED);
      this.doubtful.delete(runId);
    }
  }

  /** Commits can be written again, but an admission that a failover has lost cannot: its session may have moved on. */
  async #stopUnstored(id: string): Promise<void> {
    this.#observer.trouble('The store had lost commits that it had confirmed, and they were written again');
    const runs = [...this.runs.values()];
    try {
      const stored = new Set((await this.#store.runs.runningOn(id, 'all')).map((run) => run.id));
      for (const run of runs) if (!stored.has(run.state.id)) run.stop('interrupted', ADMISSION_LOST);
    } catch (error) {
      this.#observer.trouble('Cannot tell which runs the store has lost', error);
    }
  }

  async #compact(): Promise<void> {
    const committer = this.#committer;
    if (committer === undefined || committer.journalSize === 0) return;
    const { batch, journalSize } = committer;
    await delay(FOLLOWERS_MS);
    await this.#store.logs.compact(committer.instanceId, batch);
    committer.journalSize -= journalSize;
  }

  async #applyStops(): Promise<void> {
    if (this.id === undefined || this.runs.size === 0) return;
    for (const { id, reason } of await this.#store.runs.runningOn(this.id, 'stopped')) {
      this.runs.get(id)?.cancel(reason ?? 'stopped');
    }
  }

  /** Takes steps while each says that more is due. A backlog is left to the next start, or to another instance. */
  async #repeat(step: () => Promise<boolean>): Promise<void> {
    while (this.id !== undefined && !this.#isClosing && (await step())) await setImmediate();
  }
}
