import { setTimeout as delay, setImmediate } from 'node:timers/promises';
import { StreamError } from '../core/stream-error.ts';
import type { LogPage, Logs } from '../store/logs.ts';
import { lastSeqOf, type Slice } from '../store/slices.ts';

/** One client's connection, as a door renders it. */
export interface Outlet {
  /** Returns a promise if the client is slow: nothing more comes until it resolves. */
  write(slice: Slice): Promise<void> | undefined;
  /** After the run's last event, or with an error if the rest cannot be read here: `truncated` if it can elsewhere. */
  end(error?: StreamError): void;
}

const RETRY_MS = 250;
const LAST_EVENT = /^\{"type":"(?:finish|error)"/;

/** Holds a cursor into a run's log. It takes events as they are committed, and reads the store once it falls behind. */
export class Reader {
  readonly #runId: string;
  readonly #logs: Logs;
  readonly #outlet: Outlet;
  readonly #onClose: () => void;
  #cursor: number;
  #isBusy = false;
  #hasMissed = false;
  #isClosed = false;

  constructor(runId: string, cursor: number, logs: Logs, outlet: Outlet, onClose: () => void) {
    this.#runId = runId;
    this.#cursor = cursor;
    this.#logs = logs;
    this.#outlet = outlet;
    this.#onClose = onClose;
  }

  offer(slice: Slice): void {
    if (this.#isBusy || slice.firstSeq !== this.#cursor + 1) {
      this.reach(lastSeqOf(slice));
      return;
    }
    const drained = this.#send(slice);
    if (drained !== undefined) void this.#readStore(drained);
  }

  /** Reads the store, unless it has sent this event already. */
  reach(seq: number): void {
    if (seq > this.#cursor) this.catchUp();
  }

  catchUp(): void {
    this.#hasMissed = true;
    if (!this.#isBusy) void this.#readStore(undefined);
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

  #send(slice: Slice): Promise<void> | undefined {
    if (this.#isClosed || slice.events.length === 0) return undefined;
    this.#cursor = lastSeqOf(slice);
    try {
      const drained = this.#outlet.write(slice);
      if (!endsRun(slice)) return drained;
      this.end();
    } catch (cause) {
      // One door's failure on one event must not stop the commits of every run.
      this.end(new StreamError({ code: 'malformed', message: 'An event cannot be written in this protocol', cause }));
    }
    return undefined;
  }

  async #readStore(drained: Promise<void> | undefined): Promise<void> {
    this.#isBusy = true;
    await drained;
    while (this.#hasMissed && !this.#isClosed) {
      this.#hasMissed = false;
      await this.#logs.read(this.#runId, this.#cursor).then(
        (page) => this.#take(page),
        () => this.#retryLater(),
      );
    }
    this.#isBusy = false;
  }

  #take(page: LogPage | undefined): Promise<void> | undefined {
    if (page === undefined) {
      this.end(new StreamError({ code: 'aborted', message: 'The run was deleted, or its log has expired' }));
      return undefined;
    }
    const drained = this.#send(page);
    if (this.#cursor < page.head) this.#hasMissed = true;
    else if (page.hasEnded) this.end();
    // SQLite answers without ever yielding to other connections.
    return drained ?? (this.#hasMissed ? setImmediate() : undefined);
  }

  #retryLater(): Promise<void> {
    this.#hasMissed = true;
    return delay(RETRY_MS);
  }
}

function endsRun({ events }: Slice): boolean {
  return LAST_EVENT.test(events[events.length - 1] as string);
}
