import { setImmediate } from 'node:timers/promises';
import type { Backend } from './backend.ts';
import { type Db, HAS_LOG, type Tables } from './schema.ts';
import { checksumOf, cutSlice, lastSeqOf, packEvents, type Slice, unpackJournal } from './slices.ts';

export const SEGMENT_SIZE: number = 16 * 1024;

/** Runs work under the `logs` lock. */
type Step = <T>(work: (db: Db) => Promise<T>) => Promise<T>;

type Segment = Omit<Tables['tw_segments'], 'checksum'>;

// Small steps, because on SQLite every commit waits for as long as one takes.
const BATCHES_PER_STEP = 50;
const SEGMENTS_PER_STEP = 40;

/**
 * Copies an instance's journal into segments, up to and including a batch, and then deletes it. Stopping halfway is
 * harmless, and so is another compaction of the same rows: events are then stored twice, and a reader takes each
 * sequence number once.
 */
export async function compact(db: Db, step: Step, instanceId: string, throughBatch: number): Promise<void> {
  const segments: Segment[] = [];
  const open = new Map<string, Segment>();
  const batches: number[] = [];
  for (let after = 0, isFull = true; isFull; after = batches.at(-1) ?? 0) {
    const rows = await db
      .selectFrom('tw_journal')
      .select(['batch', 'entries'])
      .where('instance_id', '=', instanceId)
      .where('batch', '>', after)
      .where('batch', '<=', throughBatch)
      .orderBy('batch')
      .limit(BATCHES_PER_STEP)
      .execute();
    for (const slice of unpackJournal(rows, () => true)) append(slice, open, segments);
    batches.push(...rows.map(({ batch }) => batch));
    isFull = rows.length === BATCHES_PER_STEP;
  }

  while (segments.length > 0) {
    const some = segments.splice(0, SEGMENTS_PER_STEP);
    await step((held) => insertSegments(held, some));
  }

  while (batches.length > 0) {
    const last = batches.splice(0, BATCHES_PER_STEP).at(-1) as number;
    await step((held) =>
      held.deleteFrom('tw_journal').where('instance_id', '=', instanceId).where('batch', '<=', last).execute(),
    );
  }
}

/** Takes the `logs` lock for each step, and lets other work run between them. */
export function compactInSteps(
  backend: Backend,
  instanceId: string,
  throughBatch: number = Number.MAX_SAFE_INTEGER,
): Promise<void> {
  const step: Step = (work) => setImmediate().then(() => backend.exclusively(['logs'], work));
  return compact(backend.db, step, instanceId, throughBatch);
}

/** Before events are deleted, they must all be in segments: a journal row holds other runs' events too. */
export async function compactAllOf(db: Db, runs: { instance_id: string }[]): Promise<void> {
  for (const instanceId of new Set(runs.map((run) => run.instance_id))) {
    const { last } = await db
      .selectFrom('tw_journal')
      .select((query) => query.fn.max('batch').as('last'))
      .where('instance_id', '=', instanceId)
      .executeTakeFirstOrThrow();
    if (last) await compact(db, (work) => work(db), instanceId, last);
  }
}

/** Leaves out the runs that were deleted, or whose logs expired, since the journal was read: they must not come back. */
export async function insertSegments(db: Db, segments: Segment[]): Promise<void> {
  const runIds = segments.map((segment) => segment.run_id);
  const runs = await db.selectFrom('tw_runs').select('id').where('id', 'in', runIds).where(HAS_LOG).execute();
  const rows = segments
    .filter((segment) => runs.some(({ id }) => id === segment.run_id))
    .map((segment) => ({ ...segment, checksum: checksumOf(segment.events) }));
  if (rows.length === 0) return;
  await db
    .insertInto('tw_segments')
    .values(rows)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** Packs events at once: kept one by one to the end, they would make each garbage collection a pause. */
function append(slice: Slice, open: Map<string, Segment>, segments: Segment[]): void {
  for (const part of cutSlice(slice, SEGMENT_SIZE)) {
    const last = open.get(part.runId);
    const next = { run_id: part.runId, last_seq: lastSeqOf(part), events: packEvents(part.events) };
    if (last?.last_seq === part.firstSeq - 1 && last.events.length + next.events.length <= SEGMENT_SIZE) {
      Object.assign(last, { last_seq: next.last_seq, events: packEvents([last.events, next.events]) });
    } else {
      open.set(part.runId, next);
      segments.push(next);
    }
  }
}
