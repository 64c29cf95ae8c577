import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai7';
import { createElement } from 'react';
import { createRoot } from 'react-dom/client';
import { resumingFetch } from '../../src/index.ts';

// A chat as docs/agents.md sets it up, or on a plain route. The test drives it through `window.chat`.

const query = new URLSearchParams(location.search);
const id = query.get('id');
const options = query.has('plain')
  ? { transport: new DefaultChatTransport({ api: '/plain' }) }
  : {
      messages: (await (await fetch(`/api/chat/${id}`)).json()).messages,
      resume: true,
      transport: new DefaultChatTransport({ fetch: resumingFetch() }),
    };
window.errors = [];

function Chat() {
  window.chat = useChat({
    id,
    ...options,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onError: (error) => window.errors.push(error.message),
  });
  return createElement('pre', null, JSON.stringify({ status: window.chat.status, messages: window.chat.messages }));
}

createRoot(document.body.appendChild(document.createElement('main'))).render(createElement(Chat));
