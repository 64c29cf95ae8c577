import { AnswerBuilder } from '../core/answer.ts';
import { deserialiseEvent, serialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import type { Logs } from '../store/logs.ts';
import type { RunRecord } from '../store/records.ts';
import { lastSeqOf } from '../store/slices.ts';
import type { Store } from '../store/store.ts';
import type { Observer } from './types.ts';

/** Rebuilds the answer of a run that has not ended from what its log holds. */
export async function replay(logs: Logs, runId: string): Promise<{ answer: AnswerBuilder; lastSeq: number }> {
  const answer = new AnswerBuilder();
  let lastSeq = 0;
  for await (const page of logs.pages(runId)) {
    for (const line of page.events) answer.add(deserialiseEvent(line));
    lastSeq = lastSeqOf(page);
  }
  return { answer, lastSeq };
}

/** Fences the instances whose leases have lapsed, and ends their runs with all that they had stored. */
export async function reap(store: Store, observer: Observer): Promise<void> {
  for (const instanceId of await store.leases.revokeLapsed()) {
    await store.logs.compact(instanceId);
    for (const { id } of await store.runs.runningOn(instanceId, 'all')) {
      const run = await store.runs.get(id);
      if (run?.status === 'running') await closeOut(store, run, observer);
    }
  }
}

async function closeOut(store: Store, run: RunRecord, observer: Observer): Promise<void> {
  const { id, userId, sessionId, model, input } = run;
  const stored = await replay(store.logs, id);
  const answer = { ...stored.answer.build(), sessionId };
  const error = new StreamError(
    { code: 'interrupted', message: 'The relay that ran this answer stopped before its end' },
    answer,
  );
  const ending = { status: 'interrupted', answer, error: error.toJSON() } as const;
  const lastEvent = serialiseEvent({ type: 'error', error });
  if (await store.runs.closeOut({ ...ending, runId: id, lastSeq: stored.lastSeq + 1 }, lastEvent)) {
    observer.finished({ id, userId, sessionId, model, input, attempts: [], ...ending });
  }
}
