import { Worker } from 'node:worker_threads';
import { Mutex } from './mutex.ts';
import { IN_MEMORY, type Reply, type Result, SqliteConnection, type Statement } from './sqlite-connection.ts';
import { StoreError } from './store-error.ts';

/** Runs statements in one trip to the thread, and gives the result of the last. */
export type RunStatements = (statements: Statement[]) => Promise<Result>;

interface Channel {
  /** One at a time. */
  send(statements: Statement[]): Promise<Reply>;
  close(): Promise<unknown>;
}

/** A SQLite connection whose waits for the disk and for locks hold up no stream. */
export class SqliteThread {
  readonly #channel: Channel;
  readonly #mutex = new Mutex();
  #isClosed = false;

  constructor(path: string) {
    this.#channel = path === IN_MEMORY ? inThisThread() : inWorker(path);
  }

  run(statements: Statement[]): Promise<Result> {
    return this.hold((run) => run(statements));
  }

  /** Keeps the connection for one caller, as a transaction needs. */
  hold<T>(work: (run: RunStatements) => Promise<T>): Promise<T> {
    return this.#mutex.hold(() => work(this.#send));
  }

  close(): Promise<void> {
    return this.#mutex.hold(async () => {
      if (this.#isClosed) return;
      this.#isClosed = true;
      await this.#channel.close();
    });
  }

  readonly #send: RunStatements = async (statements) => {
    if (this.#isClosed) throw new StoreError('it is closed');
    const reply = await this.#channel.send(statements);
    if ('failure' in reply) throw new StoreError(reply.failure);
    return reply.result;
  };
}

/** A database in memory has nothing to wait for. */
function inThisThread(): Channel {
  const connection = new SqliteConnection(IN_MEMORY);
  return { send: async (statements) => connection.run(statements), close: async () => connection.close() };
}

function inWorker(path: string): Channel {
  // With the base in a variable, Next's webpack leaves the worker alone. It would look for it under a URL for browsers.
  const here = import.meta.url;
  // Flags meant for the main program, such as `--input-type` or `--import`, would fail in a worker or run again.
  const worker = new Worker(new URL('./sqlite-worker.js', here), { workerData: { path }, execArgv: [], env: {} });
  let answer: ((reply: Reply) => void) | undefined;
  let lastReply: Reply | undefined;
  const reply = (value: Reply): void => {
    answer?.(value);
    answer = undefined;
  };
  const fail = (message: string): void => {
    lastReply ??= { failure: { message } };
    reply(lastReply);
  };
  worker.on('message', reply).on('error', (error: Error) => fail(`its thread failed: ${error.message}`));
  worker.on('exit', () => fail('its thread has ended'));
  const send = (message: Statement[] | 'close'): Promise<Reply> =>
    new Promise((resolve) => {
      if (lastReply) return resolve(lastReply);
      answer = resolve;
      worker.postMessage(message);
    });
  return { send, close: () => send('close').then(() => worker.terminate()) };
}
