import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Backend } from './backend.ts';
import { compactAllOf, compactInSteps, SEGMENT_SIZE } from './compaction.ts';
import { type Db, HAS_LOG, type Tables, UNLISTED } from './schema.ts';
import { checksumOf, cutSlice, lastSeqOf, type Slice, unpackJournal, unpackSegment } from './slices.ts';
import { damaged } from './store-error.ts';
import { tally } from './tally.ts';

const SEGMENTS_PER_PAGE = 16;
/** A reader is given about this many characters at a time, which bounds what a slow one holds. */
export const PAGE_SIZE: number = SEGMENT_SIZE * SEGMENTS_PER_PAGE;
const RUNS_PER_QUERY = 1000;
const RUNS_PER_EXPIRY = 100;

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
  #isScrubDue = false;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** The events after a cursor, up to any gap, or undefined if the run or its log is gone. At a gap it throws. */
  async read(runId: string, after: number): Promise<LogPage | undefined> {
    const found = await this.#backend.snapshot((db) => findEvents(db, runId, after));
    if (found === undefined) return undefined;
    const { lastSeq, segments, journal } = found;
    const slices = [
      ...segments
        .filter(({ events, checksum }) => checksum === null || checksum === checksumOf(events))
        .map(({ last_seq, events }) => unpackSegment(runId, last_seq, events)),
      ...unpackJournal(journal, (id) => id === runId),
    ];
    const stored = Math.max(segments.at(-1)?.last_seq ?? 0, ...slices.map(lastSeqOf));
    const head = lastSeq ?? stored + Number(segments.length === SEGMENTS_PER_PAGE);
    const all = { runId, firstSeq: after + 1, events: eventsAfter(after, slices) };
    if (all.events.length === 0 && head > after) throw damaged(`the log of run ${runId} lacks event ${after + 1}`);
    const [page = all] = cutSlice(all, PAGE_SIZE);
    return { ...page, head, hasEnded: lastSeq !== null };
  }

  /** All events stored so far, a page at a time. It throws where it meets a gap. */
  async *pages(runId: string): AsyncGenerator<LogPage, void> {
    let page: LogPage | undefined = await this.read(runId, 0);
    while (page !== undefined && page.events.length > 0) {
      yield page;
      if (lastSeqOf(page) >= page.head) return;
      // A store in memory answers without ever yielding to the streams.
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
      slices: unpackJournal(rows, isWanted),
    };
  }

  /** For each of these runs that is under way, the last sequence number in its segments. */
  async compactedThrough(runIds: string[]): Promise<Map<string, number>> {
    const last = sql<number | null>`(select max(last_seq) from tw_segments where run_id = tw_runs.id)`;
    const seqs = new Map<string, number>();
    for (let start = 0; start < runIds.length; start += RUNS_PER_QUERY) {
      const rows = await this.#backend.db
        .selectFrom('tw_runs')
        .select(['id', 'status', last.as('seq')])
        .where('id', 'in', runIds.slice(start, start + RUNS_PER_QUERY))
        .execute();
      for (const { id, status, seq } of rows) if (status === 'running') seqs.set(id, seq ?? 0);
    }
    return seqs;
  }

  /** Moves an instance's journal into segments, up to and including a batch. */
  compact(instanceId: string, throughBatch?: number): Promise<void> {
    return compactInSteps(this.#backend, instanceId, throughBatch);
  }

  /** Deletes some of the logs of runs that ended so long ago, and such unlisted runs whole. Tells whether more may be due. */
  async expire(ageMs: number): Promise<boolean> {
    const due = await this.#backend.db
      .selectFrom('tw_runs')
      .select(['id', 'instance_id', 'turn'])
      .where(HAS_LOG)
      .where('ended_at', '<', sql<number>`(select ${this.#backend.now}) - ${ageMs}`)
      .limit(RUNS_PER_EXPIRY)
      .execute();
    const unlisted = due.filter(({ turn }) => turn === UNLISTED).map(({ id }) => id);
    if (due.length > 0) {
      const ids = due.map(({ id }) => id);
      await this.#backend.exclusively(['logs'], async (db) => {
        await compactAllOf(db, due);
        if (unlisted.length > 0) await tally(db, unlisted);
        await db.deleteFrom('tw_segments').where('run_id', 'in', ids).execute();
        await db.deleteFrom('tw_runs').where('id', 'in', ids).where('turn', '=', UNLISTED).execute();
        await db.updateTable('tw_runs').set({ has_log: 0 }).where('id', 'in', ids).execute();
      });
    }
    this.#isScrubDue ||= unlisted.length > 0;
    if (due.length === RUNS_PER_EXPIRY) return true;
    if (this.#isScrubDue) await this.#backend.scrub();
    this.#isScrubDue = false;
    return false;
  }
}

interface FoundEvents {
  /** Null while the run is under way. */
  lastSeq: number | null;
  segments: Omit<Tables['tw_segments'], 'run_id'>[];
  journal: { entries: string }[];
}

async function findEvents(db: Db, runId: string, after: number): Promise<FoundEvents | undefined> {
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
    .select(['last_seq', 'events', 'checksum'])
    .where('run_id', '=', runId)
    .where('last_seq', '>=', after)
    .orderBy('last_seq')
    .limit(SEGMENTS_PER_PAGE)
    .execute();
  const isEnough = segments.length === SEGMENTS_PER_PAGE || segments.at(-1)?.last_seq === run.last_seq;
  const journal = isEnough
    ? []
    : await db
        .selectFrom('tw_journal')
        .select('entries')
        .where('instance_id', '=', run.instance_id)
        .where('entries', 'like', `%${runId}%`)
        .orderBy('batch')
        .execute();
  return { lastSeq: run.last_seq, segments, journal };
}

/** Stops at a gap. Slices overlap while a compaction is under way, or after one that was cut short. */
function eventsAfter(after: number, slices: Slice[]): string[] {
  let events: string[] = [];
  for (const slice of slices.toSorted((a, b) => a.firstSeq - b.firstSeq)) {
    const known = after + events.length + 1 - slice.firstSeq;
    if (known < 0) break;
    events = events.concat(slice.events.slice(known));
  }
  return events;
}
