import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { type Answer, joinSteps } from 'tokenwire';
import { Markdown } from '../markdown/markdown.tsx';
import { Activity } from '../state/activity.ts';
import { useStrings } from '../state/preferences.ts';
import { ActivityList, Reasoning } from '../widgets/answer-parts.tsx';
import { CopyButton } from '../widgets/copy.tsx';

export function AnswerCard({ answer, isWhole }: { answer: Answer; isWhole: boolean }): VNode {
  const t = useStrings().inspector;
  const text = joinSteps(answer.parts) || answer.refusal;
  const textPieces = usePieces(text);
  const reasoningPieces = usePieces(joinSteps(answer.parts, 'reasoning'));
  return (
    <section class="card stack">
      <header class="row">
        <h2>{isWhole ? t.answer : t.partialAnswer}</h2>
        {text && <CopyButton text={() => text} />}
      </header>
      <div class="answer capped">
        {answer.reasoning && <Reasoning pieces={reasoningPieces} isLive={false} />}
        {text ? <Markdown pieces={textPieces} /> : <p class="muted">{t.noText}</p>}
        <ActivityList activity={new Activity(answer.parts)} />
      </div>
    </section>
  );
}

/** A text that has only grown keeps its array, so that it is not drawn again from the start. */
function usePieces(text: string): string[] {
  const held = useRef({ text: '', pieces: [] as string[] }).current;
  if (!text.startsWith(held.text)) held.pieces = [text];
  else if (text !== held.text) held.pieces.push(text.slice(held.text.length));
  held.text = text;
  return held.pieces;
}
