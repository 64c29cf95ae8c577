import { setTimeout as delay } from 'node:timers/promises';
import { StreamError } from '../core/stream-error.ts';
import type { RunState } from '../store/records.ts';
import { lastSeqOf, lengthOf, type Slice } from '../store/slices.ts';
import type { Store } from '../store/store.ts';
import { isDamage } from '../store/store-error.ts';
import type { Observer } from './types.ts';

/** One client's connection, as a door renders it. */
export interface Outlet {
  /** Returns a promise if the client is slow: nothing more comes until it resolves. */
  write(slice: Slice): Promise<void> | undefined;
  /** After the run's last event, or with an error if the rest cannot be read here: `truncated` if it can elsewhere. */
  end(error?: StreamError): void;
}

/** What all the readers of an instance share. */
export interface ReaderContext {
  store: Pick<Store, 'logs' | 'reads'>;
  observer: Pick<Observer, 'trouble'>;
  /** How long a store that fails is asked again. */
  patienceMs: number;
}

const RETRY_MS = 250;
const LOST = "Part of this run's log is lost, so the rest of its answer cannot be sent";

/** Holds a cursor into a run's log. It takes events as they are committed, and reads the store once it falls behind. */
export class Reader {
  readonly #run: RunState;
  readonly #outlet: Outlet;
  readonly #context: ReaderContext;
  readonly #onClose: () => void;
  #cursor: number;
  /** Set while the client is slow. No event is held meanwhile: they are read from the store afterwards. */
  #drained: Promise<void> | undefined = undefined;
  #isBusy = false;
  #hasMissed = false;
  #isClosed = false;

  constructor(run: RunState, cursor: number, outlet: Outlet, context: ReaderContext, onClose: () => void) {
    this.#run = run;
    this.#cursor = cursor;
    this.#outlet = outlet;
    this.#context = context;
    this.#onClose = onClose;
  }

  /** `isLast` says that the slice holds the run's ending. */
  offer(slice: Slice, isLast: boolean): void {
    if (this.#isBusy || slice.firstSeq !== this.#cursor + 1) {
      // An ending at or before the cursor shows that the store has lost events. Reading it then says so.
      this.reach(isLast ? Infinity : lastSeqOf(slice));
      return;
    }
    this.#send(slice, isLast);
    if (this.#drained !== undefined) void this.#readStore();
  }

  /** Reads the store, unless it has sent this event already. */
  reach(seq: number): void {
    if (seq > this.#cursor) this.catchUp();
  }

  catchUp(): void {
    this.#hasMissed = true;
    if (!this.#isBusy) void this.#readStore();
  }

  end(error?: StreamError): void {
    if (this.#isClosed) return;
    this.close();
    this.#outlet.end(error);
  }

  /** The client has gone. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#onClose();
  }

  #send(slice: Slice, isLast: boolean): void {
    if (this.#isClosed) return;
    this.#cursor = lastSeqOf(slice);
    try {
      this.#drained = this.#outlet.write(slice);
      if (isLast) this.end();
    } catch (cause) {
      // One door's failure on one event must not stop the commits of every run.
      this.end(new StreamError({ code: 'malformed', message: 'An event cannot be written in this protocol', cause }));
    }
  }

  async #readStore(): Promise<void> {
    const { store, observer, patienceMs } = this.#context;
    this.#isBusy = true;
    for (let failures = 0; !this.#isClosed; ) {
      if (this.#drained !== undefined) await this.#drained;
      this.#drained = undefined;
      if (!this.#hasMissed) break;
      try {
        await store.reads.run(
          this.#run.userId,
          () => this.#sendPage(),
          (length) => length,
        );
        failures = 0;
      } catch (error) {
        this.#hasMissed = true;
        if (isDamage(error) || ++failures * RETRY_MS > patienceMs) {
          observer.trouble(`Cannot read the log of run ${this.#run.id}`, error);
          const unread = { code: 'truncated', message: 'The relay cannot read its store' } as const;
          this.end(new StreamError(isDamage(error) ? { code: 'interrupted', message: LOST } : unread));
        } else {
          await delay(RETRY_MS);
        }
      }
    }
    this.#isBusy = false;
  }

  /** Resolves the length of the page. */
  async #sendPage(): Promise<number> {
    if (this.#isClosed) return 0;
    this.#hasMissed = false;
    const page = await this.#context.store.logs.read(this.#run.id, this.#cursor);
    if (page === undefined) {
      this.end(new StreamError({ code: 'aborted', message: 'The run was deleted, or its log has expired' }));
    } else if (page.events.length > 0) {
      this.#send(page, page.hasEnded && lastSeqOf(page) === page.head);
      if (this.#cursor < page.head) this.#hasMissed = true;
    } else if (page.hasEnded) {
      // Unless its client came with the ending's own id, it has seen events that the store has since lost.
      const hadEnding = this.#cursor === this.#run.lastSeq;
      this.end(hadEnding ? undefined : new StreamError({ code: 'interrupted', message: LOST }));
    }
    return page ? lengthOf(page) : 0;
  }
}
