import type { Answer } from '../core/answer.ts';
import type { Message } from '../core/messages.ts';
import type { Attempt, RunStatus } from '../core/relay-types.ts';
import type { Failure } from '../core/stream-error.ts';

export interface Limits {
  maxRuns: number;
  maxRunsPerUser?: number;
  maxReadersPerRun: number;
  maxAnswerBytes: number;
  maxRunMs: number;
  /** How much of a session's history goes into a prompt, in characters. */
  maxHistoryChars: number;
  logRetentionMs: number;
  /** Without it, sessions are kept. */
  sessionRetentionMs?: number;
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
  /** Its requests to upstreams, in order. Unknown, and so empty, once its instance has crashed. */
  attempts: Attempt[];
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
