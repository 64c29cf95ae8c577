import { crc32 } from 'node:zlib';

/** Consecutive events of one run, each one line of JSON. Sequence numbers start at 1. */
export interface Slice {
  runId: string;
  firstSeq: number;
  events: string[];
}

// JSON holds no raw tab or line break, so these need no escaping.
const BETWEEN_EVENTS = '\t';
const BETWEEN_SLICES = '\n';

export function lastSeqOf({ firstSeq, events }: Slice): number {
  return firstSeq + events.length - 1;
}

export function lengthOf({ events }: Slice): number {
  let length = 0;
  for (const event of events) length += event.length;
  return length;
}

export function packEvents(events: string[]): string {
  return events.join(BETWEEN_EVENTS);
}

/** SQLite notices damage to its own structures, but none to the text in them. */
export function checksumOf(packed: string): number {
  return crc32(packed);
}

export function unpackSegment(runId: string, lastSeq: number, packed: string): Slice {
  const events = packed.split(BETWEEN_EVENTS);
  return { runId, firstSeq: lastSeq - events.length + 1, events };
}

/** A journal row has a line for each run: its id, its first sequence number, and its events. */
export function packJournal(slices: Slice[]): string {
  let entries = '';
  for (const { runId, firstSeq, events } of slices) {
    entries += `${runId} ${firstSeq} ${events.length === 1 ? events[0] : packEvents(events)}${BETWEEN_SLICES}`;
  }
  return entries;
}

/** Joins the slices of each wanted run from journal rows, which must be in order. After a gap, a run has another slice. */
export function unpackJournal(rows: { entries: string }[], isWanted: (runId: string) => boolean): Slice[] {
  const slices: Slice[] = [];
  const open = new Map<string, Slice>();
  for (const row of rows) {
    // JSON holds no NUL either. One is the mark of a wiped page, and what follows it is left out as a gap.
    const [entries = ''] = row.entries.split('\0', 1);
    for (let start = 0, end = 0; start < entries.length; start = end + 1) {
      end = entries.indexOf(BETWEEN_SLICES, start);
      if (end === -1) break;
      const idEnd = entries.indexOf(' ', start);
      const runId = entries.slice(start, idEnd);
      if (!isWanted(runId)) continue;
      const seqEnd = entries.indexOf(' ', idEnd + 1);
      const firstSeq = Number(entries.slice(idEnd + 1, seqEnd));
      const packed = entries.slice(seqEnd + 1, end);
      // Most hold one event, and a split costs several times a search.
      const events = packed.includes(BETWEEN_EVENTS) ? packed.split(BETWEEN_EVENTS) : [packed];
      const last = open.get(runId);
      if (last !== undefined && lastSeqOf(last) === firstSeq - 1) {
        for (const event of events) last.events.push(event);
      } else {
        const slice = { runId, firstSeq, events };
        open.set(runId, slice);
        slices.push(slice);
      }
    }
  }
  return slices;
}

/** Cuts a slice into pieces of about `size` characters. An event is never cut. */
export function* cutSlice({ runId, firstSeq, events }: Slice, size: number): Generator<Slice, void> {
  let start = 0;
  let length = 0;
  for (let index = 0; index < events.length; index++) {
    length += (events[index] as string).length;
    if (length < size && index < events.length - 1) continue;
    yield { runId, firstSeq: firstSeq + start, events: events.slice(start, index + 1) };
    start = index + 1;
    length = 0;
  }
}
