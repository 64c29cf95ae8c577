import { runAsWorker } from 'synckit';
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
/** No step means that none has come yet. */
export type Reply = IteratorResult<unknown> | undefined;

/** The worker answers at least this often, so that its silence can only mean its death. */
const REPLY_WITHIN_MS = 500;

interface Running {
  client: NL2SQLClient;
  steps: AsyncIterator<unknown>;
  pending?: Promise<IteratorResult<unknown>>;
}

const jobs = new Map<number, Running>();

runAsWorker(async (id: number, command: Command): Promise<Reply> => {
  if (typeof command === 'object') jobs.set(id, start(command));
  const job = jobs.get(id) as Running;
  if (command === 'close') {
    jobs.delete(id);
    await job.client.close();
    return undefined;
  }
  job.pending ??= job.steps.next();
  let timer: NodeJS.Timeout | undefined;
  const waited = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), REPLY_WITHIN_MS);
  });
  const step = await Promise.race([job.pending, waited]).finally(() => clearTimeout(timer));
  if (step !== undefined) job.pending = undefined;
  return step;
});

function start({ method, options, question, body }: Job): Running {
  const client = new NL2SQLClient({ ...options, body: () => JSON.parse(body) });
  if (method === 'generateSqlStream') return { client, steps: client.generateSqlStream(question) };
  return { client, steps: { next: async () => ({ value: await client.generateSql(question) }) } };
}
