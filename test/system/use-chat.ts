/** The class that `useChat` wraps, on plain state instead of React's. */
export function plainChat({ AbstractChat, DefaultChatTransport }, { messages = [], transport, ...options }) {
  const state = {
    status: 'ready',
    messages: structuredClone(messages),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: (value) => structuredClone(value),
  };
  return new AbstractChat({ id: 'c1', state, transport: new DefaultChatTransport(transport), ...options });
}
