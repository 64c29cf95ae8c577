import type { VNode } from 'preact';
import { useStrings } from '../state/preferences.ts';
import { formatSize } from '../strings/format.ts';
import { Problem } from '../widgets/problem.tsx';
import { AnswerCard } from './answer-card.tsx';
import type { Reading } from './capture.ts';
import { EventTable } from './event-table.tsx';
import { Facts } from './facts.tsx';

export function CaptureReport({ reading }: { reading: Reading }): VNode {
  const { inspector: t, failures } = useStrings();
  const { dialect, size, answer, error, log, excerpt } = reading;
  const { usage, finishReason } = answer;
  return (
    <>
      <Facts
        facts={[
          [t.dialect, dialect ?? t.unknown],
          [t.ending, error?.code ?? finishReason ?? 'finish'],
          [t.events, log.all.length.toLocaleString()],
          [t.size, formatSize(size)],
          [t.usage, usage && t.tokens(usage.inputTokens, usage.outputTokens)],
        ]}
      />
      {error && (
        <Problem failure={error} title={error.line ? `${t.brokeAt(error.line)} · ${failures[error.code]}` : undefined}>
          {excerpt.length > 0 && (
            <ol class="excerpt">
              {excerpt.map(({ number, text }) => (
                <li key={number} aria-current={number === error.line}>
                  <span>{number}</span>
                  <code>{text}</code>
                </li>
              ))}
            </ol>
          )}
        </Problem>
      )}
      <AnswerCard answer={answer} isWhole={error === undefined} />
      <EventTable log={log} />
    </>
  );
}
