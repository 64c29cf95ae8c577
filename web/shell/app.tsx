import type { VNode } from 'preact';
import { ChatView } from '../chat/chat-view.tsx';
import { InspectorView } from '../inspector/inspector-view.tsx';
import { SqlView } from '../sql/sql-view.tsx';
import { route } from '../state/route.ts';
import { useStore } from '../state/store.ts';
import { Gate } from './gate.tsx';
import { Header } from './header.tsx';

export function App(): VNode {
  const { view, path } = useStore(route);
  return (
    <>
      <Header view={view} />
      <main>
        {view === 'inspect' ? (
          <InspectorView path={path} />
        ) : (
          <Gate>{view === 'chat' ? <ChatView /> : <SqlView />}</Gate>
        )}
      </main>
    </>
  );
}
