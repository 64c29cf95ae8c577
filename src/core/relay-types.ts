import type { Answer } from './answer.ts';
import type { Message } from './messages.ts';
import type { Failure } from './stream-error.ts';

// The JSON of the relay's routes. Times are milliseconds since 1970.

export type RunStatus = 'running' | 'completed' | 'cancelled' | 'failed' | 'interrupted';

export interface RunInfo {
  id: string;
  session_id: string;
  model: string;
  status: RunStatus;
  /** Whole once the run has completed, and otherwise what it has stored. */
  answer: Answer;
  error: Failure | null;
  created_at: number;
  ended_at: number | null;
  /** Null for a run that a crash ended, and on other instances while it runs. */
  timing: RunTiming | null;
  /** In order. Empty for a run that a crash ended, and on other instances while it runs. */
  attempts: Attempt[];
}

/** When a run's pieces came from its model, in milliseconds from its start. A piece is usually one token. */
export interface RunTiming {
  first_token_ms: number | null;
  /** Up to 128 samples of how many pieces had come, with the first piece and the last among them. */
  points: [ms: number, pieces: number][];
  /** The 32 longest silences of a second or more after the first piece, in order, with the pieces before each. */
  stalls: [fromMs: number, toMs: number, pieces: number][];
}

/** One request that a run made to an upstream. */
export interface Attempt {
  /** The relay's name for the model that was asked: the run's own, or one of its `fallbacks`. */
  model: string;
  /** Null for the attempt that gave the answer, or is giving it. */
  error: Pick<Failure, 'code' | 'status' | 'providerCode'> | null;
}

export interface SessionInfo {
  id: string;
  /** The start of its first question, until it is renamed. */
  title: string;
  created_at: number;
  updated_at: number;
}

export interface SessionList {
  sessions: SessionInfo[];
  next_cursor: string | null;
}

export interface HistoryMessage extends Message {
  run_id: string;
  reasoning?: string;
  /** On the result of a tool that failed or was denied. */
  is_error?: true;
  /** This and the fields below are on the last of the assistant's messages that the run made. */
  status?: RunStatus;
  model?: string;
  /** The whole answer in order, all of its steps included. */
  parts?: Answer['parts'];
  finish_reason?: Answer['finishReason'];
  error?: Failure | null;
}

export interface SessionHistory extends SessionInfo {
  /** The newest turns, oldest first. */
  messages: HistoryMessage[];
  /** For the turns before these. */
  next_cursor: string | null;
}

export interface UsageCounts {
  /** The runs that have ended. The next four divide them by status. */
  runs: number;
  completed: number;
  cancelled: number;
  failed: number;
  interrupted: number;
  /** The runs for which the provider gave no figure. If there are any, the token counts are too low. */
  runs_without_usage: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  reasoning_tokens: number;
}

export interface UsageRow extends UsageCounts {
  /** The day in UTC on which the runs ended, as `YYYY-MM-DD`. */
  day: string;
  user_id: string;
  model: string;
}

export interface UsageReport {
  /** The earliest day first. */
  usage: UsageRow[];
  next_cursor: string | null;
}

export interface PageOptions {
  limit?: number;
  /** The `next_cursor` of the page before. */
  cursor?: string | null;
}

export interface UsageOptions extends PageOptions {
  userId?: string;
  model?: string;
  /** The first and the last day in UTC, as `YYYY-MM-DD`. */
  from?: string;
  to?: string;
}
