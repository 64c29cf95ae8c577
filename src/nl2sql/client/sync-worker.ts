import { type MessagePort, workerData } from 'node:worker_threads';
import { reasonOf } from '../../core/reason.ts';
import { NL2SQLClient } from './client.ts';
import type { NL2SQLClientOptions, NL2SQLQuestion } from './request.ts';

export interface Job {
  method: 'generateSql' | 'generateSqlStream';
  options: Omit<NL2SQLClientOptions, 'body' | 'fetch'>;
  question: NL2SQLQuestion;
  /** Made by the caller, since a function cannot cross to this thread. */
  body: string;
}

export type Command = Job | 'next' | 'close';
export type Call = { id: number; command: Command };
/** A job's next event or its result. `undefined` means that nothing has come yet, and the caller should ask again. */
export type Progress = IteratorResult<unknown> | undefined;
export type Reply = { progress: Progress } | { failure: string };

export interface Link {
  port: MessagePort;
  /** The caller sleeps until this changes. */
  replyCount: Int32Array;
}

/** The worker answers at least this often, so that its silence can only mean its death. */
const REPLY_WITHIN_MS = 500;

interface Running {
  client: NL2SQLClient;
  steps: AsyncIterator<unknown>;
  pending?: Promise<IteratorResult<unknown>>;
}

const jobs = new Map<number, Running>();
const { port, replyCount } = workerData as Link;

port.on('message', (call: Call) => {
  advance(call).then(
    (progress) => reply({ progress }),
    (error: unknown) => reply({ failure: reasonOf(error) }),
  );
});
process.on('exit', (code) => reply({ failure: `it exited with code ${code}` }));

function reply(message: Reply): void {
  port.postMessage(message);
  Atomics.add(replyCount, 0, 1);
  Atomics.notify(replyCount, 0);
}

async function advance({ id, command }: Call): Promise<Progress> {
  if (typeof command === 'object') jobs.set(id, start(command));
  const job = jobs.get(id) as Running;
  if (command === 'close') {
    jobs.delete(id);
    await job.client.close();
    return undefined;
  }
  job.pending ??= job.steps.next();
  const waited = Promise.withResolvers<undefined>();
  using _timer = setTimeout(waited.resolve, REPLY_WITHIN_MS, undefined);
  const progress = await Promise.race([job.pending, waited.promise]);
  if (progress !== undefined) job.pending = undefined;
  return progress;
}

function start({ method, options, question, body }: Job): Running {
  const client = new NL2SQLClient({ ...options, body: () => JSON.parse(body) });
  if (method === 'generateSqlStream') return { client, steps: client.generateSqlStream(question) };
  return { client, steps: { next: async () => ({ value: await client.generateSql(question) }) } };
}
