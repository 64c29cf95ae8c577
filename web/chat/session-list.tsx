import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { SessionInfo } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';
import { linkTo, route } from '../state/route.ts';
import type { Sessions } from '../state/sessions.ts';
import { formatMoment } from '../strings/format.ts';
import { Icon, IconButton } from '../widgets/icon.tsx';
import { Problem } from '../widgets/problem.tsx';

interface Props {
  sessions: Sessions;
  currentId: string | undefined;
  /** On a phone, the list covers the conversation. Elsewhere it is always there. */
  isOpen: boolean;
  onClose(): void;
}

export function SessionList({ sessions, currentId, isOpen, onClose }: Props): VNode {
  const t = useStrings();
  const { list, hasMore, failure } = sessions;
  const newChat = useRef<HTMLAnchorElement>(null);

  useEffect(() => {
    if (!isOpen) return;
    newChat.current?.focus();
    const closed = new AbortController();
    const { signal } = closed;
    addEventListener('keydown', ({ key }) => key === 'Escape' && onClose(), { signal });
    // A wider window, or a turned phone, has room for both.
    matchMedia('(max-width: 720px)').addEventListener('change', onClose, { signal });
    return () => closed.abort();
  }, [isOpen]);

  const remove = async ({ id, title }: SessionInfo): Promise<void> => {
    if (!confirm(t.chat.confirmDelete(title)) || !(await sessions.delete(id))) return;
    if (route.path[0] === id) route.replace(linkTo('chat'));
    newChat.current?.focus();
  };

  return (
    <nav class={isOpen ? 'sessions open' : 'sessions'} aria-label={t.chat.sessions}>
      <div class="row">
        <a class="button" ref={newChat} href={linkTo('chat')} onClick={onClose}>
          <Icon name="plus" />
          {t.chat.newChat}
        </a>
        {isOpen && <IconButton name="close" label={t.close} onClick={onClose} />}
      </div>
      {failure && <Problem failure={failure} onRetry={() => sessions.refresh()} />}
      {list?.length === 0 && <p class="muted">{t.chat.noSessions}</p>}
      <ul>
        {list?.map((session) => (
          <li key={session.id}>
            <a
              href={linkTo('chat', session.id)}
              aria-current={session.id === currentId ? 'page' : undefined}
              onClick={onClose}
            >
              <span>{session.title || session.id}</span>
              <small class="muted">{formatMoment(session.updated_at, t.locale)}</small>
            </a>
            <IconButton name="trash" label={t.chat.delete(session.title)} onClick={() => remove(session)} />
          </li>
        ))}
      </ul>
      {hasMore && (
        <button type="button" class="quiet" onClick={() => sessions.showMore()}>
          {t.more}
        </button>
      )}
    </nav>
  );
}
