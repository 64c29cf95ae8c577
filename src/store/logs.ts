import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Backend } from './backend.ts';
import { compact, compactAllOf, SEGMENT_SIZE, type Step } from './compaction.ts';
import { HAS_LOG } from './schema.ts';
import { cutSlice, lastSeqOf, type Slice, unpackJournal, unpackSegment } from './slices.ts';

const SEGMENTS_PER_PAGE = 16;
/** A reader is given about this many characters at a time, which bounds what a slow one holds. */
export const PAGE_SIZE: number = SEGMENT_SIZE * SEGMENTS_PER_PAGE;
const RUNS_PER_QUERY = 1000;

export interface LogPage extends Slice {
  /** The last sequence number stored. For a run under way, a lower bound that exceeds this page if more follows. */
  head: number;
  hasEnded: boolean;
}

/** What an instance has committed after some batch. */
export interface JournalTail {
  /** The instance's last batch, or undefined once its lease is gone. */
  batch: number | undefined;
  /** False if some batches have already left the journal. */
  isComplete: boolean;
  slices: Slice[];
}

/** The events of runs, which lie in the journal for a few seconds and in segments after that. */
export class Logs {
  readonly #backend: Backend;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** The events after a cursor, or undefined if the run or its log is gone. */
  read(runId: string, after: number): Promise<LogPage | undefined> {
    return this.#backend.snapshot(async (db) => {
      const run = await db
        .selectFrom('tw_runs')
        .select(['instance_id', 'last_seq'])
        .where('id', '=', runId)
        .where(HAS_LOG)
        .executeTakeFirst();
      if (run === undefined) return undefined;

      // From the segment that holds the cursor itself, so that a cursor beyond the log is noticed.
      const segments = await db
        .selectFrom('tw_segments')
        .select(['last_seq', 'events'])
        .where('run_id', '=', runId)
        .where('last_seq', '>=', after)
        .orderBy('last_seq')
        .limit(SEGMENTS_PER_PAGE)
        .execute();
      const slices = segments.map((segment) => unpackSegment(runId, segment.last_seq, segment.events));
      const mayHaveMore = segments.length === SEGMENTS_PER_PAGE;
      if (!mayHaveMore && segments.at(-1)?.last_seq !== run.last_seq) {
        const rows = await db
          .selectFrom('tw_journal')
          .select('entries')
          .where('instance_id', '=', run.instance_id)
          .where('entries', 'like', `%${runId}%`)
          .orderBy('batch')
          .execute();
        slices.push(...unpackJournal(rows, (id) => id === runId).values());
      }

      // Slices overlap while a compaction is under way, or after one that was cut short.
      let events: string[] = [];
      for (const slice of slices)
        events = events.concat(slice.events.slice(Math.max(after + events.length + 1 - slice.firstSeq, 0)));
      const stored = Math.max(0, ...slices.map(lastSeqOf));
      const all = { runId, firstSeq: after + 1, events };
      const [page = all] = cutSlice(all, PAGE_SIZE);
      return { ...page, head: run.last_seq ?? stored + Number(mayHaveMore), hasEnded: run.last_seq !== null };
    });
  }

  /** All events stored so far, a page at a time. */
  async *pages(runId: string): AsyncGenerator<LogPage, void> {
    let page: LogPage | undefined = await this.read(runId, 0);
    while (page !== undefined && page.events.length > 0) {
      yield page;
      if (lastSeqOf(page) >= page.head) return;
      // SQLite answers without ever yielding to the streams.
      page = await setImmediate(lastSeqOf(page)).then((cursor) => this.read(runId, cursor));
    }
  }

  /** One statement, because readers on other instances wait on it for every token. */
  async tail(instanceId: string, afterBatch: number, isWanted: (runId: string) => boolean): Promise<JournalTail> {
    const joined = await this.#backend.db
      .selectFrom('tw_instances as instance')
      .leftJoin('tw_journal as journal', (join) =>
        join.onRef('journal.instance_id', '=', 'instance.id').on('journal.batch', '>', afterBatch),
      )
      .select(['instance.batch', 'journal.entries'])
      .where('instance.id', '=', instanceId)
      .orderBy('journal.batch')
      .execute();
    const batch = joined[0]?.batch;
    const rows = joined.filter((row): row is { batch: number; entries: string } => row.entries !== null);
    return {
      batch,
      isComplete: batch === afterBatch + rows.length,
      slices: [...unpackJournal(rows, isWanted).values()],
    };
  }

  /** The last sequence number in each run's segments. A run whose log is gone is left out. */
  async compactedThrough(runIds: string[]): Promise<Map<string, number>> {
    const last = sql<number | null>`(select max(last_seq) from tw_segments where run_id = tw_runs.id)`;
    const seqs = new Map<string, number>();
    for (let start = 0; start < runIds.length; start += RUNS_PER_QUERY) {
      const rows = await this.#backend.db
        .selectFrom('tw_runs')
        .select(['id', 'has_log', last.as('seq')])
        .where('id', 'in', runIds.slice(start, start + RUNS_PER_QUERY))
        .execute();
      for (const { id, has_log, seq } of rows) if (has_log === 1) seqs.set(id, seq ?? 0);
    }
    return seqs;
  }

  /** Moves an instance's journal into segments, up to and including a batch. */
  compact(instanceId: string, throughBatch: number = Number.MAX_SAFE_INTEGER): Promise<void> {
    const step: Step = (work) => setImmediate().then(() => this.#backend.exclusively(['logs'], work));
    return compact(step, instanceId, throughBatch);
  }

  /** Deletes some of the logs of runs that ended so long ago, and tells whether more may be due. */
  expire(ageMs: number): Promise<boolean> {
    return this.#backend.exclusively(['logs'], async (db) => {
      const due = await db
        .selectFrom('tw_runs')
        .select(['id', 'instance_id'])
        .where(HAS_LOG)
        .where('ended_at', '<', sql<number>`(select ${this.#backend.now}) - ${ageMs}`)
        .limit(100)
        .execute();
      if (due.length === 0) return false;
      const ids = due.map(({ id }) => id);
      await compactAllOf(db, due);
      await db.deleteFrom('tw_segments').where('run_id', 'in', ids).execute();
      await db.updateTable('tw_runs').set({ has_log: 0 }).where('id', 'in', ids).execute();
      return true;
    });
  }
}
