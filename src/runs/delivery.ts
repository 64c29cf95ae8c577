import { isTerminal } from '../core/events.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import type { StreamError } from '../core/stream-error.ts';
import { PAGE_SIZE } from '../store/logs.ts';
import type { RunState } from '../store/records.ts';
import { cutSlice, lastSeqOf, type Slice } from '../store/slices.ts';
import type { Store } from '../store/store.ts';
import { Chore } from './chore.ts';
import { type Outlet, Reader, type ReaderContext } from './reader.ts';
import type { Observer } from './types.ts';

interface Audience {
  /** The instance that writes the run, if it was running when its first reader came. */
  owner: string | undefined;
  /** Replaced and never changed, so that a reader may leave during a loop over it. */
  readers: Reader[];
}

const POLL_MS = 100;

/** Brings stored events to readers: straight from this process's commits, and from other instances' journals. */
export class Delivery {
  readonly #store: Store;
  readonly #ownId: () => string | undefined;
  readonly #audiences = new Map<string, Audience>();
  /** The last batch seen of each instance that is followed. */
  readonly #followed = new Map<string, number>();
  /** For each run, the readers that have been given a place and are not added yet. */
  readonly #reserved = new Map<string, number>();
  readonly #follow: Chore;
  readonly #context: ReaderContext;

  constructor(store: Store, ownId: () => string | undefined, observer: Observer, patienceMs: number) {
    this.#context = { store, observer, patienceMs };
    this.#store = store;
    this.#ownId = ownId;
    const onError = (error: unknown): void => observer.trouble("Cannot read other instances' events", error);
    this.#follow = new Chore(POLL_MS, () => this.#readJournals(), onError);
  }

  get readerCount(): number {
    return [...this.#audiences.values()].reduce((sum, { readers }) => sum + readers.length, 0);
  }

  readersOf(runId: string): number {
    return this.#audiences.get(runId)?.readers.length ?? 0;
  }

  /** Keeps a place for a reader until this pass of the event loop ends, since many may ask before any is added. */
  reserve(runId: string, maxReaders: number): boolean {
    const reserved = this.#reserved.get(runId) ?? 0;
    if (this.readersOf(runId) + reserved >= maxReaders) return false;
    this.#reserved.set(runId, reserved + 1);
    setImmediate(() => this.#reserved.delete(runId));
    return true;
  }

  add(run: RunState, cursor: number, outlet: Outlet): Reader {
    const reserved = this.#reserved.get(run.id);
    if (reserved) this.#reserved.set(run.id, reserved - 1);
    const owner = run.status === 'running' ? run.instanceId : undefined;
    const audience = this.#audiences.get(run.id) ?? { owner, readers: [] };
    this.#audiences.set(run.id, audience);
    audience.owner ??= owner;
    const reader = new Reader(run, cursor, outlet, this.#context, () => {
      audience.readers = audience.readers.filter((other) => other !== reader);
      if (audience.readers.length === 0) this.#audiences.delete(run.id);
    });
    audience.readers = [...audience.readers, reader];
    if (owner !== undefined && owner !== this.#ownId()) this.follow(owner);
    return reader;
  }

  /** `isLast` says that the slice holds the run's ending. */
  publish(slice: Slice, isLast: boolean): void {
    const audience = this.#audiences.get(slice.runId);
    if (audience === undefined) return;
    // Each socket copies what it is given, so a burst must not be written whole to readers that have stalled.
    const pages = slice.events.length === 1 ? [slice] : cutSlice(slice, PAGE_SIZE);
    for (const page of pages) {
      const isLastPage = isLast && lastSeqOf(page) === lastSeqOf(slice);
      for (const reader of audience.readers) reader.offer(page, isLastPage);
    }
  }

  /** Reads an instance's journal for as long as any of its runs has a reader here. */
  follow(instanceId: string): void {
    if (this.#followed.has(instanceId)) return;
    this.#followed.set(instanceId, 0);
    this.#follow.run();
  }

  hint(instanceId: string): void {
    if (this.#followed.has(instanceId)) this.#follow.run();
  }

  /** Ends the readers of one instance's runs, or all readers. */
  dismiss(error: StreamError, instanceId?: string): void {
    for (const { owner, readers } of this.#audiences.values()) {
      if (instanceId === undefined || owner === instanceId) for (const reader of readers) reader.end(error);
    }
  }

  close(): Promise<void> {
    return this.#follow.stop();
  }

  async #readJournals(): Promise<void> {
    for (const [instanceId, seen] of this.#followed) {
      const tail = await this.#store.logs.tail(instanceId, seen, (runId) => this.#audiences.has(runId));
      for (const slice of tail.slices) this.publish(slice, isTerminal(deserialiseEvent(slice.events.at(-1) as string)));
      if (!tail.isComplete) await this.#wakeThoseBehind(this.#runsOf(instanceId));
      if (this.#runsOf(instanceId).length === 0) this.#followed.delete(instanceId);
      else this.#followed.set(instanceId, tail.batch ?? seen);
    }
  }

  /**
   * Wakes the readers that missed batches, and those of runs that have ended. One query finds them all: if every reader
   * read the store instead, the load would make this instance miss the next batches too.
   */
  async #wakeThoseBehind(runIds: string[]): Promise<void> {
    const compacted = await this.#store.logs.compactedThrough(runIds);
    for (const runId of runIds) {
      for (const reader of this.#audiences.get(runId)?.readers ?? []) reader.reach(compacted.get(runId) ?? Infinity);
    }
  }

  #runsOf(instanceId: string): string[] {
    return [...this.#audiences].filter(([, { owner }]) => owner === instanceId).map(([runId]) => runId);
  }
}
