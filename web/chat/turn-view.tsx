import type { VNode } from 'preact';
import { Markdown } from '../markdown/markdown.tsx';
import { useStrings } from '../state/preferences.ts';
import { linkTo } from '../state/route.ts';
import { useStore } from '../state/store.ts';
import type { Strings } from '../strings/en.ts';
import { ActivityList, Reasoning } from '../widgets/answer-parts.tsx';
import { CopyButton } from '../widgets/copy.tsx';
import { Icon } from '../widgets/icon.tsx';
import { Problem } from '../widgets/problem.tsx';
import type { Turn } from './turn.ts';

type Note = keyof Strings['chat']['notes'];

export function TurnView({ turn, onRetry }: { turn: Turn; onRetry: (() => void) | undefined }): VNode {
  const t = useStrings();
  const { question, text, reasoning, activity, status, failure, runId, model } = useStore(turn);
  const isRunning = status === 'running';
  const note = noteOf(turn);

  return (
    <article class="turn" data-status={status}>
      <p class="question">{question}</p>
      {reasoning.length > 0 && <Reasoning pieces={reasoning} isLive={isRunning && text.length === 0} />}
      <div class="answer" aria-busy={isRunning}>
        <Markdown pieces={text} />
      </div>
      <ActivityList activity={activity} />
      {failure && <Problem failure={failure} title={`${t.statuses[status]} · ${t.failures[failure.code]}`} />}
      <footer class="row">
        <span role="status" class={note ? `note ${note}` : 'unseen'}>
          {note ? t.chat.notes[note] : onRetry && t.statuses[status]}
        </span>
        {!isRunning && text.length > 0 && <CopyButton text={() => text.join('')} />}
        {!isRunning && status !== 'completed' && onRetry && (
          <button type="button" class="quiet" onClick={onRetry}>
            <Icon name="retry" />
            {t.chat.askAgain}
          </button>
        )}
        {!isRunning && runId && (
          <a class="button quiet" href={linkTo('inspect', 'run', runId)}>
            <Icon name="pulse" />
            {t.chat.inspect}
          </a>
        )}
        <small class="muted">{model}</small>
      </footer>
    </article>
  );
}

function noteOf({ status, isStopping, isReconnecting, finishReason, text, activity }: Turn): Note | undefined {
  if (status === 'running') return isStopping ? 'stopping' : isReconnecting ? 'reconnecting' : 'answering';
  if (status === 'cancelled' || status === 'interrupted') return status;
  if (finishReason === 'length' || finishReason === 'content_filter') return finishReason;
  return status === 'completed' && text.length + activity.list.length === 0 ? 'empty' : undefined;
}
