import { setTimeout as delay } from 'node:timers/promises';
import { BUSY_TIMEOUT_MS, type Result } from './sqlite-connection.ts';
import type { SqliteThread } from './sqlite-thread.ts';

const INTERVAL_MS = 1000;
export const RESTART_PAGES = 4000;
const SCRUB_ATTEMPTS = 10;
const SCRUB_RETRY_MS = 20;
const CHECKPOINT = [{ sql: 'pragma wal_checkpoint(passive)' }];

/** Looks after the write-ahead log (WAL): copies it into the database's file, which is a checkpoint, and empties it. */
export class WalUpkeep {
  readonly #writing: SqliteThread;
  readonly #reading: SqliteThread;
  readonly #timer: NodeJS.Timeout;
  #isScrubDue = false;
  #isStopped = false;

  constructor(writing: SqliteThread, reading: SqliteThread) {
    this.#writing = writing;
    this.#reading = reading;
    this.#timer = setTimeout(() => this.#tick(), INTERVAL_MS).unref();
  }

  /** Empties the WAL, which holds older copies of pages. If another process is reading it, that is done later. */
  async scrub(): Promise<void> {
    this.#isScrubDue = true;
    for (let attempt = 0; attempt < SCRUB_ATTEMPTS; attempt++) {
      if (await this.#empty()) return;
      await delay(SCRUB_RETRY_MS);
    }
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #tick(): Promise<void> {
    // What makes a checkpoint fail, such as a full disk, makes commits fail too, and those are reported.
    await (this.#isScrubDue ? this.#empty() : this.#checkpoint()).catch(() => {});
    if (!this.#isStopped) this.#timer.refresh();
  }

  async #checkpoint(): Promise<void> {
    // The reading thread does the bulk of it, so that commits go on meanwhile.
    const { log } = outcomeOf(await this.#reading.run(CHECKPOINT));
    // The WAL starts over only after a checkpoint that no commit has overtaken.
    if (log > RESTART_PAGES) await this.#writing.run(CHECKPOINT);
  }

  #empty(): Promise<boolean> {
    return this.#reading.hold(async (runOnReading) => {
      await runOnReading(CHECKPOINT);
      return this.#writing.hold(async (run) => {
        try {
          const emptying = [{ sql: 'pragma busy_timeout = 0' }, { sql: 'pragma wal_checkpoint(truncate)' }];
          this.#isScrubDue = outcomeOf(await run(emptying)).busy !== 0;
          return !this.#isScrubDue;
        } finally {
          await run([{ sql: `pragma busy_timeout = ${BUSY_TIMEOUT_MS}` }]);
        }
      });
    });
  }
}

function outcomeOf({ rows }: Result): { busy: number; log: number } {
  return rows[0] as { busy: number; log: number };
}
