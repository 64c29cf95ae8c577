import type { Failure, RunInfo } from 'tokenwire';
import { StreamError } from 'tokenwire';
import { failureOf } from '../state/failure.ts';
import { patientRelay, relay } from '../state/relay.ts';
import { Store } from '../state/store.ts';
import { EventLog } from './event-log.ts';

const POLL_MS = 1000;

/** A run's record and events, kept fresh for as long as it runs. */
export class RunWatch extends Store {
  readonly log = new EventLog();
  info: RunInfo | undefined = undefined;
  failure: Failure | undefined = undefined;
  hasExpired = false;
  readonly #runId: string;
  readonly #closed = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined = undefined;

  constructor(runId: string) {
    super();
    this.#runId = runId;
    void this.refresh();
    void this.#readEvents();
  }

  close(): void {
    this.#closed.abort();
    clearTimeout(this.#timer);
  }

  async refresh(): Promise<void> {
    const reply = await relay.run(this.#runId).catch(failureOf);
    if ('answer' in reply) this.info = reply;
    this.failure = 'answer' in reply ? undefined : reply;
    clearTimeout(this.#timer);
    const mayChange = this.info?.status === 'running' && this.failure?.status !== 404;
    if (mayChange && !this.#closed.signal.aborted) this.#timer = setTimeout(() => this.refresh(), POLL_MS);
    this.changed();
  }

  async #readEvents(): Promise<void> {
    try {
      for await (const event of patientRelay.attach(this.#runId, { signal: this.#closed.signal })) {
        this.log.add(event);
        this.changed();
      }
    } catch (error) {
      if (!(error instanceof StreamError)) throw error;
      this.hasExpired = error.status === 410 && this.log.all.length === 0;
      this.log.add({ type: 'error', error });
      this.changed();
    }
  }
}
