import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Failure, HistoryMessage, RunInfo } from 'tokenwire';
import { failureOf } from '../state/failure.ts';
import { byRun, questionOf } from '../state/messages.ts';
import { useStrings } from '../state/preferences.ts';
import { relay } from '../state/relay.ts';
import { linkTo } from '../state/route.ts';
import { useSessions } from '../state/sessions.ts';
import { Problem } from '../widgets/problem.tsx';

/** The value of the option that loads more sessions. It has a space, so no session id can equal it. */
const MORE = 'more sessions';
const MAX_LABEL_LENGTH = 80;

const openRun = (runId: string): void => location.assign(linkTo('inspect', 'run', runId));

export function RunPicker({ run }: { run: RunInfo | undefined }): VNode {
  const { inspector: t, more } = useStrings();
  const sessions = useSessions();
  const idField = useRef<HTMLInputElement>(null);
  const [runs, setRuns] = useState<HistoryMessage[][]>([]);
  const [failure, setFailure] = useState<Failure>();
  const sessionId = run?.session_id;
  const problem = failure ?? sessions.failure;

  const runsOf = async (id: string, limit: number): Promise<HistoryMessage[][]> => {
    const page = await relay.history(id, { limit }).catch(failureOf);
    setFailure('messages' in page ? undefined : page);
    return 'messages' in page ? byRun(page.messages) : [];
  };
  useEffect(() => {
    let isCurrent = true;
    if (sessionId) void runsOf(sessionId, 200).then((found) => isCurrent && setRuns(found));
    return () => {
      isCurrent = false;
    };
  }, [sessionId]);

  const openSession = async (id: string): Promise<void> => {
    if (id === MORE) return sessions.showMore();
    const latest = (await runsOf(id, 1))[0]?.[0];
    if (latest) openRun(latest.run_id);
  };
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    openRun(idField.current?.value.trim() ?? '');
  };

  return (
    <>
      <form class="card picker" onSubmit={onSubmit}>
        <label class="field">
          {t.session}
          <select value={sessionId ?? ''} onChange={(event) => openSession(event.currentTarget.value)}>
            <option value="" disabled>
              {t.choose}
            </option>
            {sessions.list?.map(({ id, title }) => (
              <option key={id} value={id}>
                {title || id}
              </option>
            ))}
            {sessions.hasMore && <option value={MORE}>{more}</option>}
          </select>
        </label>
        <label class="field">
          {t.question}
          <select disabled={!run} value={run?.id} onChange={(event) => openRun(event.currentTarget.value)}>
            {runs.map((messages) => (
              <option key={messages[0]?.run_id} value={messages[0]?.run_id}>
                {questionOf(messages).slice(0, MAX_LABEL_LENGTH)}
              </option>
            ))}
          </select>
        </label>
        <label class="field">
          {t.runId}
          <input ref={idField} required spellcheck={false} placeholder={run?.id} />
        </label>
        <button type="submit">{t.open}</button>
      </form>
      {problem && <Problem failure={problem} />}
    </>
  );
}
