import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from 'ai';
import { useEffect, useState } from 'react';
import { resumingFetch } from 'tokenwire';
import type { TripMessage } from '../stand-ins';

const transport = new DefaultChatTransport<TripMessage>({ fetch: resumingFetch() });

export function Chat({ id, history }: { id: string; history: TripMessage[] }) {
  const { messages, status, error, sendMessage, resumeStream, addToolApprovalResponse } = useChat<TripMessage>({
    id,
    messages: history,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  // `resume: true` does the same, but does not say when it is done. An approval given before then would be overwritten.
  const [isResuming, setResuming] = useState(true);
  useEffect(() => {
    resumeStream().finally(() => setResuming(false));
  }, [resumeStream]);
  const isBusy = isResuming || status === 'submitted' || status === 'streaming';
  return (
    <main aria-busy={isBusy}>
      {messages.map((message) => (
        <article key={message.id}>
          <h3>{message.role === 'user' ? 'You' : 'Agent'}</h3>
          {message.parts.map((part, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids, and never change places.
            <Part key={index} part={part} isBusy={isBusy} onAnswer={addToolApprovalResponse} />
          ))}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={(form) => void sendMessage({ text: String(form.get('question')) })}>
        <input name="question" aria-label="Question" defaultValue="Get me to Lyon" required />{' '}
        <button type="submit" disabled={isBusy}>
          Send
        </button>{' '}
        {/* useChat's own `stop` only closes the connection, and the run would go on. */}
        <button type="button" disabled={!isBusy} onClick={() => fetch(`/api/chat/${id}/stop`, { method: 'POST' })}>
          Stop
        </button>
      </form>
    </main>
  );
}

interface PartProps {
  part: TripMessage['parts'][number];
  isBusy: boolean;
  onAnswer(answer: { id: string; approved: boolean }): unknown;
}

function Part({ part, isBusy, onAnswer }: PartProps) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'data-progress') return <p>Calls in this step: {part.data.calls}</p>;
  if (part.type === 'source-url') return <a href={part.url}>{part.title}</a>;
  if (!isToolUIPart(part)) return null;
  return (
    <p>
      <code>{getToolName(part)}</code> {part.state} {part.errorText ?? String(part.output ?? '')}
      {part.state === 'approval-requested' &&
        [true, false].map((approved) => (
          <button
            key={String(approved)}
            type="button"
            disabled={isBusy}
            onClick={() => onAnswer({ id: part.approval.id, approved })}
          >
            {approved ? 'Approve' : 'Deny'}
          </button>
        ))}
    </p>
  );
}
