import { fileURLToPath } from 'node:url';
import { createSyncFn } from 'synckit';
import type { NL2SQLEvent } from './events.ts';
import { bodyOf, type NL2SQLClientOptions, type NL2SQLQuestion, urlOf } from './request.ts';
import type { NL2SQLResult } from './result.ts';
import type { Command, Job, Reply } from './sync-worker.ts';

export type NL2SQLClientSyncOptions = Omit<NL2SQLClientOptions, 'fetch'>;

const FOLDER = fileURLToPath(new URL('.', import.meta.url));
const DEAD_AFTER_MS = 10_000;

let deaths = 0;
let lastJobId = 0;

/** `NL2SQLClient`, for code that cannot wait. It blocks its thread, so the server must not run on that thread. */
export class NL2SQLClientSync {
  readonly #options: NL2SQLClientSyncOptions;
  readonly #open = new Set<Generator<unknown, void>>();

  constructor(options: NL2SQLClientSyncOptions) {
    this.#options = { ...options, baseUrl: urlOf(options), path: '' };
  }

  generateSql(question: NL2SQLQuestion): NL2SQLResult {
    const [result] = run<NL2SQLResult>(this.#jobOf('generateSql', question));
    return result as NL2SQLResult;
  }

  *generateSqlStream(question: NL2SQLQuestion): Generator<NL2SQLEvent, void> {
    const events = run<NL2SQLEvent>(this.#jobOf('generateSqlStream', question));
    this.#open.add(events);
    try {
      yield* events;
    } finally {
      this.#open.delete(events);
    }
  }

  /** Closes the streams that were left unread. The process can exit without it. */
  close(): void {
    for (const events of this.#open) events.return();
  }

  #jobOf(method: Job['method'], question: NL2SQLQuestion): Job {
    const { baseUrl, path, headers, maxRetries, idleTimeoutMs } = this.#options;
    const { userQuestion, token } = question;
    const options = { baseUrl, path, headers, maxRetries, idleTimeoutMs };
    return { method, options, question: { userQuestion, token }, body: bodyOf(this.#options, question) };
  }
}

function* run<Step>(job: Job): Generator<Step, void> {
  const id = ++lastJobId;
  const worker = deaths;
  // synckit keeps one worker for each spelling of a path, dead or not.
  const send = createSyncFn<(id: number, command: Command) => Promise<Reply>>(
    `${FOLDER}${'./'.repeat(worker)}sync-worker.js`,
    DEAD_AFTER_MS,
  );
  try {
    for (let step = send(id, job); !step?.done; step = send(id, 'next')) if (step) yield step.value as Step;
  } catch (cause) {
    deaths = Math.max(deaths, worker + 1);
    throw new Error(`The worker thread of NL2SQLClientSync died: ${(cause as Error).message}`, { cause });
  } finally {
    if (deaths === worker) send(id, 'close');
  }
}
