import { BASE_URL } from './access.ts';

const otherTabs = new BroadcastChannel(`tokenwire:${BASE_URL.pathname}`);

/** Tells the other tabs that a session has a new turn, or is gone. */
export function announceSession(sessionId: string): void {
  otherTabs.postMessage(sessionId);
}

/** Calls back with the id of a session that changed elsewhere, or with none when any of them may have. */
export function onSessionNews(listener: (sessionId?: string) => void, signal: AbortSignal): void {
  otherTabs.addEventListener('message', ({ data }) => listener(data), { signal });
  addEventListener('online', () => listener(), { signal });
  document.addEventListener('visibilitychange', () => document.hidden || listener(), { signal });
}
