import { useEffect, useMemo } from 'preact/hooks';
import type { Failure, SessionInfo } from 'tokenwire';
import { failureOf } from './failure.ts';
import { relay } from './relay.ts';
import { announceSession, onSessionNews } from './session-news.ts';
import { Store, useStore } from './store.ts';

const PAGE_SIZE = 30;

/** The user's sessions, the most recent first. */
export class Sessions extends Store {
  /** Undefined until the first page has come. */
  list: SessionInfo[] | undefined = undefined;
  hasMore = false;
  failure: Failure | undefined = undefined;
  #pages = 1;
  #latestRequest = 0;

  /** Reads again all the pages that are shown, since a new turn or a deletion shifts every one of them. */
  async refresh(): Promise<void> {
    const request = ++this.#latestRequest;
    const list: SessionInfo[] = [];
    let cursor: string | null | undefined;
    try {
      for (let count = 0; count < this.#pages && cursor !== null; count++) {
        const page = await relay.sessions({ limit: PAGE_SIZE, cursor });
        list.push(...page.sessions);
        cursor = page.next_cursor;
      }
      if (request !== this.#latestRequest) return;
      this.list = list;
      this.hasMore = cursor !== null;
      this.failure = undefined;
    } catch (thrown) {
      if (request === this.#latestRequest) this.failure = failureOf(thrown);
    }
    this.changed();
  }

  showMore(): Promise<void> {
    this.#pages++;
    return this.refresh();
  }

  /** Resolves whether the session is gone. */
  async delete(id: string): Promise<boolean> {
    const failure = await relay.deleteSession(id).catch(failureOf);
    if (failure && failure.status !== 404) {
      this.failure = failure;
      this.changed();
      return false;
    }
    announceSession(id);
    await this.refresh();
    return true;
  }
}

export function useSessions(): Sessions {
  const sessions = useMemo(() => new Sessions(), []);
  useEffect(() => {
    const unmounted = new AbortController();
    onSessionNews(() => sessions.refresh(), unmounted.signal);
    void sessions.refresh();
    return () => unmounted.abort();
  }, [sessions]);
  return useStore(sessions);
}
