import type { Db, Tables } from './schema.ts';
import { cutSlice, lastSeqOf, packEvents, type Slice, unpackJournal } from './slices.ts';

export const SEGMENT_SIZE: number = 16 * 1024;

/** Runs work under the `logs` lock. */
export type Step = <T>(work: (db: Db) => Promise<T>) => Promise<T>;

type Segment = Tables['tw_segments'];

// Small steps, because SQLite holds up every stream for as long as one takes.
const BATCHES_PER_STEP = 50;
const SEGMENTS_PER_STEP = 40;

/**
 * Copies an instance's journal into segments, up to and including a batch, and then deletes it. Stopping halfway is
 * harmless: events are then stored twice, and a reader takes each sequence number once.
 */
export async function compact(step: Step, instanceId: string, throughBatch: number): Promise<void> {
  const journal = (db: Db) => db.selectFrom('tw_journal').where('instance_id', '=', instanceId);
  const segments: Segment[] = [];
  const open = new Map<string, Segment>();
  const batches: number[] = [];
  for (let after = 0, isFull = true; isFull; after = batches.at(-1) ?? 0) {
    const rows = await step((db) =>
      journal(db)
        .select(['batch', 'entries'])
        .where('batch', '>', after)
        .where('batch', '<=', throughBatch)
        .orderBy('batch')
        .limit(BATCHES_PER_STEP)
        .execute(),
    );
    for (const slice of unpackJournal(rows, () => true).values()) append(slice, open, segments);
    batches.push(...rows.map(({ batch }) => batch));
    isFull = rows.length === BATCHES_PER_STEP;
  }

  while (segments.length > 0) {
    const isOvertaken = await step(async (db) => {
      // Whoever took these rows first may since have deleted a session, whose events must not come back.
      if (
        !(await journal(db)
          .select('batch')
          .where('batch', '=', batches[0] as number)
          .executeTakeFirst())
      )
        return true;
      const rows = segments.splice(0, SEGMENTS_PER_STEP);
      await db
        .insertInto('tw_segments')
        .values(rows)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
      return false;
    });
    if (isOvertaken) return compact(step, instanceId, throughBatch);
  }

  while (batches.length > 0) {
    const last = batches.splice(0, BATCHES_PER_STEP).at(-1) as number;
    await step((db) =>
      db.deleteFrom('tw_journal').where('instance_id', '=', instanceId).where('batch', '<=', last).execute(),
    );
  }
}

/** Before events are deleted, they must all be in segments: a journal row holds other runs' events too. */
export async function compactAllOf(db: Db, runs: { instance_id: string }[]): Promise<void> {
  for (const instanceId of new Set(runs.map((run) => run.instance_id))) {
    const { last } = await db
      .selectFrom('tw_journal')
      .select((query) => query.fn.max('batch').as('last'))
      .where('instance_id', '=', instanceId)
      .executeTakeFirstOrThrow();
    if (last) await compact((work) => work(db), instanceId, last);
  }
}

/** Packs events at once: kept one by one to the end, they would make each garbage collection a pause. */
function append(slice: Slice, open: Map<string, Segment>, segments: Segment[]): void {
  for (const part of cutSlice(slice, SEGMENT_SIZE)) {
    const last = open.get(part.runId);
    const next = { run_id: part.runId, last_seq: lastSeqOf(part), events: packEvents(part.events) };
    if (last !== undefined && last.events.length + next.events.length <= SEGMENT_SIZE) {
      Object.assign(last, { last_seq: next.last_seq, events: packEvents([last.events, next.events]) });
    } else {
      open.set(part.runId, next);
      segments.push(next);
    }
  }
}
