import { type Answer, AnswerBuilder } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import { deserialiseEvent, serialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import { UiTranscript } from '../sessions/ui-transcript.ts';
import type { Logs } from '../store/logs.ts';
import type { RunRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { isDamage } from '../store/store-error.ts';
import type { Observer } from './types.ts';

/** Rebuilds the answer of a run that has not ended from what its log holds. It throws at a gap. */
export async function replay(logs: Logs, runId: string): Promise<AnswerBuilder> {
  const answer = new AnswerBuilder();
  await feed(logs, runId, [answer]);
  return answer;
}

async function feed(logs: Logs, runId: string, folds: { add(event: StreamEvent): void }[]): Promise<void> {
  for await (const page of logs.pages(runId))
    for (const event of page.events.map(deserialiseEvent)) for (const fold of folds) fold.add(event);
}

/** Fences the instances whose leases have lapsed, and ends their runs with all that they had stored. */
export async function reap(store: Store, observer: Observer): Promise<void> {
  // Damage to one instance's journal, or to one run, must not leave the other runs open for ever.
  let damage: unknown;
  const postpone = (error: unknown): undefined => {
    if (!isDamage(error)) throw error;
    damage ??= error;
  };
  for (const instanceId of await store.leases.revokeLapsed()) {
    await store.logs.compact(instanceId).catch(postpone);
    for (const { id } of await store.runs.runningOn(instanceId, 'all')) {
      const run = await store.runs.get(id).catch(postpone);
      if (run?.status !== 'running') continue;
      const [answer, transcript] = [new AnswerBuilder(), new UiTranscript()];
      await feed(store.logs, id, [answer, transcript]).catch(postpone);
      await closeOut(store, run, answer.build(), transcript, observer).catch(postpone);
    }
  }
  if (damage) throw damage;
}

async function closeOut(
  store: Store,
  run: RunRecord,
  stored: Answer,
  transcript: UiTranscript,
  observer: Observer,
): Promise<void> {
  const { id, userId, sessionId, model, input } = run;
  const lastSeq = ((await store.logs.compactedThrough([id])).get(id) ?? 0) + 1;
  const answer = { ...stored, sessionId };
  const error = new StreamError(
    { code: 'interrupted', message: 'The relay that ran this answer stopped before its end' },
    answer,
  );
  const ending = { status: 'interrupted', answer, error: error.toJSON() } as const;
  const lastEvent = serialiseEvent({ type: 'error', error });
  if (await store.runs.closeOut({ ...ending, runId: id, lastSeq, uiOutput: transcript.build() }, lastEvent)) {
    observer.finished({ id, userId, sessionId, model, input, attempts: [], ...ending });
  }
}
