import type { Message, RunStatus } from '../client/relay-types.ts';
import type { Answer } from '../events/answer.ts';
import type { Failure } from '../events/stream-error.ts';
import { isGranted, type User } from '../upstream/producer.ts';

export interface Limits {
  maxRuns: number;
  maxRunsPerUser: number;
  maxReadersPerRun: number;
  maxAnswerBytes: number;
  maxRunMs: number;
  /** How much of a session's history goes into a prompt, in characters. */
  maxHistoryChars: number;
  logRetentionMs: number;
  leaseMs: number;
}

/** A run whose ending has been stored. */
export interface FinishedRun {
  id: string;
  userId: string;
  sessionId: string;
  model: string;
  status: Exclude<RunStatus, 'running'>;
  /** The messages that this turn added. */
  input: Message[];
  answer: Answer;
  error: Failure | null;
  /** Of the request that started it. Unknown once its instance has crashed. */
  requestId?: string;
  traceId?: string;
}

/** What the relay reports, for logs, metrics and hooks. */
export interface Observer {
  firstToken(ms: number): void;
  committed(ms: number): void;
  finished(run: FinishedRun): void;
  /** Something failed that the relay works around or tries again. */
  trouble(what: string, error?: unknown): void;
  /** Code that handles users' text has thrown. */
  threw(what: string, error: unknown): void;
}

export type RefusalCode =
  | 'session_busy'
  | 'idempotency_key_reused'
  | 'too_many_runs'
  | 'too_many_readers'
  | 'not_found'
  | 'forbidden'
  | 'log_expired'
  | 'bad_cursor'
  | 'unavailable';

/** A request that the relay will not serve. Each door gives it its own protocol's shape. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly code: RefusalCode;
  /** The run that is in the way. */
  readonly runId: string | undefined;

  constructor(code: RefusalCode, message: string, runId?: string) {
    super(message);
    this.code = code;
    this.runId = runId;
  }
}

/** The same for one that is absent and one that is another user's. */
export function notFound(what: 'run' | 'session'): Refusal {
  return new Refusal('not_found', `There is no such ${what}`);
}

export function checkScope(user: User, scope: string | null): void {
  if (scope !== null && !isGranted(user, scope))
    throw new Refusal('forbidden', `The token does not grant the scope ${scope}`);
}
