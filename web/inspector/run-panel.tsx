import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import type { RunInfo, RunTiming } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';
import { useStore } from '../state/store.ts';
import { formatDuration } from '../strings/format.ts';
import { Problem } from '../widgets/problem.tsx';
import { AnswerCard } from './answer-card.tsx';
import { EventTable } from './event-table.tsx';
import { Facts } from './facts.tsx';
import { Plot } from './plot.tsx';
import { RunPicker } from './run-picker.tsx';
import { RunWatch } from './run-watch.ts';

export function RunPanel({ runId }: { runId: string | undefined }): VNode {
  const t = useStrings().inspector;
  if (runId !== undefined) return <WatchedRun runId={runId} />;
  return (
    <>
      <RunPicker run={undefined} />
      <p class="muted">{t.pickRun}</p>
    </>
  );
}

function WatchedRun({ runId }: { runId: string }): VNode {
  const t = useStrings().inspector;
  const watch = useStore(useMemo(() => new RunWatch(runId), [runId]));
  useEffect(() => () => watch.close(), [watch]);
  const { info, failure, log, hasExpired } = watch;
  return (
    <>
      <RunPicker run={info} />
      {failure?.status === 404 && <Problem failure={failure} title={t.noRun} />}
      {failure && failure.status !== 404 && <Problem failure={failure} onRetry={() => watch.refresh()} />}
      {info && (
        <>
          <RunFacts run={info} />
          {info.error && info.status !== 'cancelled' && <Problem failure={info.error} />}
          <Plot timing={info.timing} durationMs={info.ended_at === null ? 0 : info.ended_at - info.created_at} />
          <AnswerCard answer={info.answer} isWhole={info.status === 'completed'} />
          {hasExpired ? <p class="muted">{t.expired}</p> : <EventTable log={log} />}
        </>
      )}
    </>
  );
}

function RunFacts({ run }: { run: RunInfo }): VNode {
  const { inspector: t, statuses, model } = useStrings();
  const { timing, ended_at, created_at, answer } = run;
  const firstTokenMs = timing?.first_token_ms ?? null;
  const speed = timing && speedOf(timing);
  return (
    <Facts
      facts={[
        [model, run.model],
        [t.ending, statuses[run.status]],
        [t.firstToken, firstTokenMs === null ? null : formatDuration(firstTokenMs)],
        [t.duration, ended_at === null ? null : formatDuration(ended_at - created_at)],
        [t.speed, speed === null ? null : t.perSecond(speed)],
        [t.usage, answer.usage && t.tokens(answer.usage.inputTokens, answer.usage.outputTokens)],
      ]}
    />
  );
}

/** From the first token to the last, stalls included. */
function speedOf({ points }: RunTiming): number | null {
  const [firstMs, firstCount] = points[0] ?? [0, 0];
  const [lastMs, lastCount] = points.at(-1) ?? [0, 0];
  return lastMs > firstMs ? Number((((lastCount - firstCount) * 1000) / (lastMs - firstMs)).toPrecision(3)) : null;
}
