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
  /** Nothing more can be written under this lease. With an error, it is the store that fails. */
  lost(error?: unknown): void;
}

/** Events wait this long for others to share their commit. Less cuts the delay, and costs CPU for every token. */
const GATHER_MS = 8;
const RETRY_MS = 100;
/** Past this many characters waiting, producers are paused. */
const MAX_PENDING = 4 * 1024 * 1024;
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
  readonly #timer: NodeJS.Timeout;
  #writers: Writer[] = [];
  #pendingSize = 0;
  #clearBacklog: (() => void) | undefined = undefined;
  #isBusy = false;
  #isClosed = false;

  constructor(instanceId: string, store: Store, leaseMs: number, listener: CommitListener, observer: Observer) {
    this.instanceId = instanceId;
    this.#store = store;
    this.#leaseMs = leaseMs;
    this.#listener = listener;
    this.#observer = observer;
    this.#timer = setTimeout(() => this.#flush(), GATHER_MS);
  }

  add(writer: Writer, event: string): void {
    if (this.#writers.length === 0 && !this.#isBusy) this.#timer.refresh();
    if (writer.pending.push(event) === 1) this.#writers.push(writer);
    this.#pendingSize += event.length;
    if (this.#pendingSize <= MAX_PENDING) return;
    this.backlog ??= new Promise((resolve) => {
      this.#clearBacklog = resolve;
    });
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#clearBacklog?.();
  }

  async #flush(): Promise<void> {
    const writers = this.#writers;
    if (writers.length === 0 || this.#isBusy || this.#isClosed) return;
    this.#isBusy = true;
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
    if (this.#writers.length > 0) this.#timer.refresh();
  }

  #take(writers: Writer[]): Commit {
    const slices: Slice[] = [];
    const endings: RunEnding[] = [];
    for (const writer of writers) {
      slices.push({ runId: writer.state.id, firstSeq: writer.committedSeq + 1, events: writer.pending });
      if (writer.ending) endings.push(writer.ending);
      writer.pending = [];
    }
    this.#writers = [];
    this.journalSize += this.#pendingSize;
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
        const isStored = await this.#store.runs.commit(commit);
        this.isFailing = false;
        if (isStored) this.#observer.committed(performance.now() - startedAt);
        else this.#listener.lost();
        return isStored;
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
