import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import type { NL2SQLEvent } from './events.ts';
import { bodyOf, type NL2SQLClientOptions, type NL2SQLQuestion, urlOf } from './request.ts';
import type { NL2SQLResult } from './result.ts';
import type { Call, Command, Job, Link, Progress, Reply } from './sync-worker.ts';

export type NL2SQLClientSyncOptions = Omit<NL2SQLClientOptions, 'fetch'>;

const DEAD_AFTER_MS = 10_000;

let shared: BlockingWorker | undefined;
let lastJobId = 0;

/** `NL2SQLClient`, for code that cannot use `await`. It blocks its thread, so the server must not run on that thread. */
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
  if (!shared?.isAlive) shared = new BlockingWorker();
  const worker = shared;
  try {
    for (let step = worker.call(id, job); !step?.done; step = worker.call(id, 'next'))
      if (step) yield step.value as Step;
  } finally {
    if (worker.isAlive) worker.call(id, 'close');
  }
}

/** The thread that makes the requests. A blocked thread gets no events, so replies are counted in shared memory. */
class BlockingWorker {
  isAlive = true;
  readonly #replyCount = new Int32Array(new SharedArrayBuffer(4));
  readonly #port: MessagePort;
  readonly #thread: Worker;

  constructor() {
    const { port1, port2: port } = new MessageChannel();
    this.#port = port1;
    this.#thread = new Worker(new URL('./sync-worker.js', import.meta.url), {
      workerData: { port, replyCount: this.#replyCount } satisfies Link,
      transferList: [port],
      // The caller's flags, such as --eval and --input-type, would keep the worker's file from running.
      execArgv: [],
    });
    // A call reports the death. Without a listener, the error would also end the caller's process.
    this.#thread.on('error', () => {}).unref();
  }

  call(id: number, command: Command): Progress {
    if (!this.isAlive) throw new Error('The worker thread of NL2SQLClientSync died during another call');
    this.#port.postMessage({ id, command } satisfies Call);
    const reply = this.#nextReply();
    if ('progress' in reply) return reply.progress;
    this.isAlive = false;
    void this.#thread.terminate();
    throw new Error(`The worker thread of NL2SQLClientSync died: ${reply.failure}`);
  }

  #nextReply(): Reply {
    for (;;) {
      const seen = Atomics.load(this.#replyCount, 0);
      const received = receiveMessageOnPort(this.#port);
      if (received) return received.message;
      if (Atomics.wait(this.#replyCount, 0, seen, DEAD_AFTER_MS) === 'timed-out')
        return { failure: `it was silent for ${DEAD_AFTER_MS / 1000} s` };
    }
  }
}
