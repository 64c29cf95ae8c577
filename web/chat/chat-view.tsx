import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { access } from '../state/access.ts';
import { useStrings } from '../state/preferences.ts';
import { linkTo, route } from '../state/route.ts';
import { Saved } from '../state/saved.ts';
import { useSessions } from '../state/sessions.ts';
import { useStore } from '../state/store.ts';
import { Composer } from '../widgets/composer.tsx';
import { IconButton } from '../widgets/icon.tsx';
import { Problem } from '../widgets/problem.tsx';
import { Conversation } from './conversation.ts';
import { SessionList } from './session-list.tsx';
import { Thread } from './thread.tsx';

const savedModel = new Saved('model');

export function ChatView(): VNode {
  const t = useStrings();
  const [sessionId] = useStore(route).path;
  const sessions = useSessions();
  const conversation = useConversation(sessionId);
  const [isListOpen, setListOpen] = useState(false);
  const [chosenModel, setModel] = useState(savedModel.value);
  const model = access.models.includes(chosenModel) ? chosenModel : access.models[0];

  const ask = (question: string): void => {
    void conversation.ask(question, model, () => sessions.refresh());
    route.replace(linkTo('chat', conversation.id));
  };
  const sendDraft = (): void => {
    const question = conversation.draft.trim();
    if (question === '' || conversation.running) return;
    conversation.setDraft('');
    ask(question);
  };
  const chooseModel = (name: string): void => {
    savedModel.value = name;
    setModel(name);
  };

  return (
    <div class="chat">
      <SessionList sessions={sessions} currentId={sessionId} isOpen={isListOpen} onClose={() => setListOpen(false)} />
      <section class="conversation" key={conversation.id} inert={isListOpen}>
        <div class="phone-bar">
          <IconButton name="list" label={t.chat.sessions} onClick={() => setListOpen(true)} />
          <span>{sessions.list?.find(({ id }) => id === sessionId)?.title ?? t.chat.newChat}</span>
          <IconButton name="plus" label={t.chat.newChat} onClick={() => location.assign(linkTo('chat'))} />
        </div>
        <Thread conversation={conversation} onAsk={ask} />
        <div class="column dock">
          {conversation.refusal && <Problem failure={conversation.refusal} title={t.chat.notSent} />}
          <Composer
            label={t.chat.placeholder}
            value={conversation.draft}
            isBusy={conversation.running !== undefined}
            onInput={(text) => conversation.setDraft(text)}
            onSend={sendDraft}
            onStop={() => conversation.running?.stop()}
          >
            <select aria-label={t.model} value={model} onChange={(event) => chooseModel(event.currentTarget.value)}>
              {access.models.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Composer>
        </div>
      </section>
    </div>
  );
}

/** Keeps the same object when a new conversation's first question puts its id in the URL, so its answer goes on. */
function useConversation(sessionId: string | undefined): Conversation {
  const held = useRef<Conversation | null>(null);
  const isCurrent = sessionId === undefined ? held.current?.state === 'new' : held.current?.id === sessionId;
  if (held.current === null || !isCurrent) {
    held.current?.close();
    held.current = new Conversation(sessionId);
  }
  useEffect(() => () => held.current?.close(), []);
  return useStore(held.current);
}
