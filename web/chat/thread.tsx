import type { VNode } from 'preact';
import { useStrings } from '../state/preferences.ts';
import { Examples } from '../widgets/examples.tsx';
import { IconButton } from '../widgets/icon.tsx';
import { Problem } from '../widgets/problem.tsx';
import type { Conversation } from './conversation.ts';
import { useScrolling } from './scrolling.ts';
import { TurnView } from './turn-view.tsx';

export function Thread({ conversation, onAsk }: { conversation: Conversation; onAsk(question: string): void }): VNode {
  const t = useStrings();
  const { turns, state, loadFailure, earlierCursor } = conversation;
  const last = turns.at(-1);
  const { viewport, content, isAtBottom, toBottom } = useScrolling(last);

  return (
    <div class="thread">
      <div class="scroller" ref={viewport}>
        <div class="column" ref={content}>
          {earlierCursor && (
            <button type="button" class="earlier" onClick={() => conversation.loadEarlier()}>
              {t.chat.earlier}
            </button>
          )}
          {turns.length === 0 && state !== 'loading' && (
            <div class="welcome">
              <h1>{state === 'absent' ? t.chat.absent : t.chat.welcome}</h1>
              <p class="muted">{state === 'absent' ? t.chat.absentHint : t.chat.welcomeHint}</p>
              <Examples questions={t.chat.examples} onPick={onAsk} />
            </div>
          )}
          {turns.map((turn) => (
            <TurnView key={turn} turn={turn} onRetry={turn === last ? () => onAsk(turn.question) : undefined} />
          ))}
          {loadFailure && <Problem failure={loadFailure} onRetry={() => conversation.sync()} />}
        </div>
      </div>
      {!isAtBottom && <IconButton name="down" label={t.chat.toBottom} onClick={toBottom} />}
    </div>
  );
}
