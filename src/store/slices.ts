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

export function packEvents(events: string[]): string {
  return events.join(BETWEEN_EVENTS);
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

/** Joins the slices of each wanted run from journal rows, which must be in order. */
export function unpackJournal(rows: { entries: string }[], isWanted: (runId: string) => boolean): Map<string, Slice> {
  const slices = new Map<string, Slice>();
  for (const { entries } of rows) {
    for (let start = 0, end = 0; start < entries.length; start = end + 1) {
      end = entries.indexOf(BETWEEN_SLICES, start);
      const idEnd = entries.indexOf(' ', start);
      const runId = entries.slice(start, idEnd);
      if (!isWanted(runId)) continue;
      const seqEnd = entries.indexOf(' ', idEnd + 1);
      const packed = entries.slice(seqEnd + 1, end);
      // Most hold one event, and a split costs several times a search.
      const events = packed.includes(BETWEEN_EVENTS) ? packed.split(BETWEEN_EVENTS) : [packed];
      const slice = slices.get(runId);
      if (slice === undefined) slices.set(runId, { runId, firstSeq: Number(entries.slice(idEnd + 1, seqEnd)), events });
      else for (const event of events) slice.events.push(event);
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
