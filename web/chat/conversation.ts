import type { Failure } from 'tokenwire';
import { failureOf } from '../state/failure.ts';
import { byRun } from '../state/messages.ts';
import { patientRelay, relay } from '../state/relay.ts';
import { Saved } from '../state/saved.ts';
import { announceSession, onSessionNews } from '../state/session-news.ts';
import { Store } from '../state/store.ts';
import { Turn } from './turn.ts';

const TURNS_PER_PAGE = 20;

/** One session as this tab sees it, kept in step with the relay and with other tabs. */
export class Conversation extends Store {
  readonly id: string;
  /** `new` until its first question, and `absent` if the relay does not know it. */
  state: 'new' | 'loading' | 'ready' | 'absent';
  turns: Turn[] = [];
  earlierCursor: string | null = null;
  loadFailure: Failure | undefined = undefined;
  /** Why the last question was not accepted. */
  refusal: Failure | undefined = undefined;
  #draft: Saved;
  #latestSync = 0;
  readonly #closed = new AbortController();

  constructor(id: string | undefined) {
    super();
    this.id = id ?? randomId();
    this.state = id === undefined ? 'new' : 'loading';
    this.#draft = draftOf(id);
    onSessionNews((changed = this.id) => changed === this.id && this.sync(), this.#closed.signal);
    void this.sync();
  }

  get draft(): string {
    return this.#draft.value;
  }

  get running(): Turn | undefined {
    return this.turns.findLast(({ status }) => status === 'running');
  }

  /** Stops reading. A run under way goes on in the relay. */
  close(): void {
    this.#closed.abort();
  }

  setDraft(text: string): void {
    this.#draft.value = text;
    this.changed();
  }

  async ask(question: string, model: string | undefined, onAccepted: () => void): Promise<void> {
    if (this.running) return;
    const turn = new Turn(question);
    const wasLoading = this.state === 'loading';
    this.turns.push(turn);
    this.state = 'ready';
    this.refusal = undefined;
    this.#draft = draftOf(this.id);
    this.#latestSync++;
    this.changed();

    await turn.follow((options) => {
      const run = patientRelay.ask(question, { ...options, sessionId: this.id, model, signal: this.#closed.signal });
      const accepted = ({ runId }: { runId: string }): void => {
        turn.runId = runId;
        announceSession(this.id);
        onAccepted();
        void this.sync();
      };
      // A refusal also ends the stream, and is handled there.
      run.started.then(accepted, () => {});
      return run;
    });
    if (turn.runId === undefined) this.#takeBack(turn, wasLoading);
    this.changed();
  }

  /** Reads the newest turns, and follows one that is running. */
  async sync(): Promise<void> {
    // A question that is being sent has no run id yet, so its copy in the history would be shown as a second turn.
    if (this.state === 'new' || this.turns.some(({ runId }) => runId === undefined)) return;
    const request = ++this.#latestSync;
    const page = await relay.history(this.id, { limit: TURNS_PER_PAGE }).catch(failureOf);
    if (request !== this.#latestSync) return;
    this.loadFailure = undefined;
    if ('messages' in page) {
      this.#merge(byRun(page.messages).map(Turn.fromHistory), page.next_cursor);
      this.state = 'ready';
    } else if (page.status === 404) {
      this.#merge([], null);
      this.state = 'absent';
    } else {
      this.loadFailure = page;
    }
    this.changed();
  }

  async loadEarlier(): Promise<void> {
    const cursor = this.earlierCursor;
    const page = await relay.history(this.id, { limit: TURNS_PER_PAGE, cursor }).catch(failureOf);
    if (cursor !== this.earlierCursor) return;
    this.loadFailure = 'messages' in page ? undefined : page;
    if ('messages' in page) {
      this.turns.unshift(...byRun(page.messages).map(Turn.fromHistory));
      this.earlierCursor = page.next_cursor;
    }
    this.changed();
  }

  /** Keeps the turns that are already shown, and the earlier pages if the newest one joins up with them. */
  #merge(newest: Turn[], cursor: string | null): void {
    const overlap = this.turns.findIndex(({ runId }) => runId === newest[0]?.runId);
    if (overlap === -1) this.earlierCursor = cursor;
    const shown = new Map(this.turns.map((turn) => [turn.runId, turn]));
    const merged = newest.map((turn) => {
      const known = shown.get(turn.runId);
      // This tab may have marked the turn failed only because its own connection failed. The relay knows better.
      const isStale = known?.status === 'failed' && turn.status !== 'failed';
      return known && !isStale ? known : this.#followIfRunning(turn);
    });
    this.turns = [...this.turns.slice(0, Math.max(overlap, 0)), ...merged];
  }

  #followIfRunning(turn: Turn): Turn {
    const { runId, status } = turn;
    if (runId === undefined || status !== 'running') return turn;
    void turn
      .follow((options) => patientRelay.attach(runId, { ...options, signal: this.#closed.signal }))
      .then(() => this.changed());
    return turn;
  }

  /** A question that the relay did not accept goes back to where it was typed. */
  #takeBack(turn: Turn, wasLoading: boolean): void {
    this.turns = this.turns.filter((other) => other !== turn);
    this.refusal = turn.failure;
    this.setDraft([turn.question, this.draft].filter(Boolean).join('\n'));
    // After a 409, the session is busy with a question from somewhere else.
    if (wasLoading || turn.failure?.status === 409) void this.sync();
  }
}

function draftOf(sessionId: string | undefined): Saved {
  return new Saved(`draft:${sessionId ?? ''}`, 'sessionStorage');
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
