import type { NL2SQLResult } from 'tokenwire/nl2sql';
import { access } from '../state/access.ts';
import { nl2sql } from '../state/relay.ts';
import { Saved } from '../state/saved.ts';
import { Store } from '../state/store.ts';

const CLOCK_MS = 100;

type Field = 'question' | 'bbk' | 'domain';

/** The NL2SQL form and its latest result. It outlives a visit to another view. */
class Query extends Store {
  readonly fields: Record<Field, Saved> = {
    question: new Saved('sql-question', 'sessionStorage'),
    bbk: new Saved('bbk'),
    domain: new Saved('domain'),
  };
  state: 'unasked' | 'running' | 'stopped' | 'ended' = 'unasked';
  result: NL2SQLResult | undefined = undefined;
  #resultAt = 0;
  #request = new AbortController();
  #askedWith = '';

  constructor() {
    super();
    // Clears the result when the token changes, so that the next user does not see it.
    access.subscribe(() => {
      if (access.token === this.#askedWith) return;
      this.stop();
      this.state = 'unasked';
    });
  }

  /** The time since the last event. Add it to a running node's `durationMs` to keep its clock moving. */
  get msSinceResult(): number {
    return performance.now() - this.#resultAt;
  }

  edit(field: Field, value: string): void {
    this.fields[field].value = value;
    this.changed();
  }

  async ask(): Promise<void> {
    if (this.state === 'running') return;
    const { question, bbk, domain } = this.fields;
    this.#request = new AbortController();
    this.#askedWith = access.token;
    this.state = 'running';
    this.#show(undefined);
    const clock = setInterval(() => this.changed(), CLOCK_MS);
    const { signal } = this.#request;
    const result = await nl2sql.generateSql({
      userQuestion: question.value.trim(),
      bbk: bbk.value.trim() || undefined,
      domain: domain.value.trim() || undefined,
      token: access.token || undefined,
      verbose: true,
      signal,
      onProgress: (soFar) => this.#show(soFar),
    });
    clearInterval(clock);
    if (this.state === 'running') this.state = signal.aborted ? 'stopped' : 'ended';
    this.#show(result);
  }

  stop(): void {
    this.#request.abort();
  }

  #show(result: NL2SQLResult | undefined): void {
    this.result = result;
    this.#resultAt = performance.now();
    this.changed();
  }
}

export const query: Query = new Query();
