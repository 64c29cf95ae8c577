import { setTimeout as delay } from 'node:timers/promises';
import type { Commit, RunEnding } from '../store/runs.ts';
import type { Slice } from '../store/slices.ts';
import type { Store } from '../store/store.ts';
import type { Observer } from './types.ts';

/** A run, as far as committing goes. */
export interface Writer {
  readonly state: { readonly id: string };
  pending: string[];
  committedSeq: number;
  /** Set together with the last pending event. */
  readonly ending: RunEnding | undefined;
}

export interface CommitListener {
  /** These events are stored, and may now be delivered. */
  stored(slice: Slice, ending: RunEnding | undefined): void;
  /** The journal has grown enough to be compacted before its time. */
  journalFull(): void;
  /** The store had lost commits, which have been written again. It may have lost admissions too. */
  mended(): void;
  /** Nothing more can be written under this lease. With an error, it is the store that fails. */
  lost(error?: unknown): void;
}

/**
 * A commit starts at once while commits are few. Under load they come this far apart, and events wait to share one.
 * Less cuts the delay, and costs CPU for every token.
 */
const SPACING_MS = 9;
/** How many commits may come closer together after a quiet time: enough for a run's start and its first tokens. */
const BURST = 4;
const RETRY_MS = 100;
/** Past this many characters waiting, producers are paused. */
export const MAX_PENDING: number = 4 * 1024 * 1024;
const MAX_JOURNAL = 4 * 1024 * 1024;

/** Writes the events of all runs under one lease, one commit at a time. */
export class Committer {
  readonly instanceId: string;
  /** The last batch stored. */
  batch = 0;
  /** Set while too much is waiting, and resolved when that has been taken. */
  backlog: Promise<void> | undefined = undefined;
  isFailing = false;
  /** Characters in the journal. */
  journalSize = 0;

  readonly #store: Store;
  readonly #leaseMs: number;
  readonly #listener: CommitListener;
  readonly #observer: Observer;
  #writers: Writer[] = [];
  #pendingSize = 0;
  #clearBacklog: (() => void) | undefined = undefined;
  /** When the next commit may start. */
  #nextAt = 0;
  /** Whether a commit is scheduled or under way. */
  #isBusy = false;
  #isClosed = false;

  constructor(instanceId: string, store: Store, leaseMs: number, listener: CommitListener, observer: Observer) {
    this.instanceId = instanceId;
    this.#store = store;
    this.#leaseMs = leaseMs;
    this.#listener = listener;
    this.#observer = observer;
  }

  add(writer: Writer, event: string): void {
    if (!this.#isBusy) this.#schedule();
    if (writer.pending.push(event) === 1) this.#writers.push(writer);
    this.#pendingSize += event.length;
    if (this.#pendingSize <= MAX_PENDING) return;
    this.backlog ??= new Promise((resolve) => {
      this.#clearBacklog = resolve;
    });
  }

  /** Commits even if there is nothing new, since a commit writes again what the store has lost. */
  mend(): void {
    if (!this.#isBusy) this.#schedule();
  }

  close(): void {
    this.#isClosed = true;
    this.#clearBacklog?.();
  }

  #schedule(): void {
    this.#isBusy = true;
    const now = performance.now();
    const waitMs = this.#nextAt - now;
    this.#nextAt = Math.max(this.#nextAt, now - (BURST - 1) * SPACING_MS) + SPACING_MS;
    // Even at once, the events that arrive in this pass of the event loop share the commit.
    if (waitMs <= 0) setImmediate(this.#flush);
    else setTimeout(this.#flush, Math.ceil(waitMs));
  }

  readonly #flush = async (): Promise<void> => {
    if (this.#isClosed) return;
    const writers = this.#writers;
    const endings = writers.map((writer) => writer.ending);
    const commit = this.#take(writers);
    if (!(await this.#write(commit))) return;

    this.batch = commit.batch;
    for (let index = 0; index < writers.length; index++) {
      const slice = commit.slices[index] as Slice;
      (writers[index] as Writer).committedSeq += slice.events.length;
      this.#listener.stored(slice, endings[index]);
    }
    if (this.journalSize > MAX_JOURNAL) this.#listener.journalFull();
    this.#isBusy = false;
    if (this.#writers.length > 0) this.#schedule();
  };

  #take(writers: Writer[]): Commit {
    const slices: Slice[] = [];
    const endings: RunEnding[] = [];
    for (const writer of writers) {
      slices.push({ runId: writer.state.id, firstSeq: writer.committedSeq + 1, events: writer.pending });
      if (writer.ending) endings.push(writer.ending);
      writer.pending = [];
    }
    this.#writers = [];
    // A commit with no events is a row of the journal too.
    this.journalSize += this.#pendingSize || 1;
    this.#pendingSize = 0;
    this.#clearBacklog?.();
    this.backlog = this.#clearBacklog = undefined;
    return { instanceId: this.instanceId, batch: this.batch + 1, leaseMs: this.#leaseMs, slices, endings };
  }

  /** Repeats the same commit until it is stored, or for as long as a lease lasts. */
  async #write(commit: Commit): Promise<boolean> {
    const startedAt = performance.now();
    while (!this.#isClosed) {
      try {
        const outcome = await this.#store.runs.commit(commit);
        this.isFailing = false;
        if (outcome === 'fenced' || outcome === 'gap') {
          this.#listener.lost(outcome === 'gap' ? new Error('it has lost events that it had confirmed') : undefined);
          return false;
        }
        if (outcome === 'mended') this.#listener.mended();
        this.#observer.committed(performance.now() - startedAt);
        return true;
      } catch (error) {
        if (!this.isFailing) this.#observer.trouble('The store refused a commit, which is being retried', error);
        this.isFailing = true;
        if (performance.now() - startedAt > this.#leaseMs) this.#listener.lost(error);
        await delay(RETRY_MS);
      }
    }
    return false;
  }
}
