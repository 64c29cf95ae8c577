import type { Selectable } from 'kysely';
import type { Answer } from '../core/answer.ts';
import type { Message } from '../core/messages.ts';
import type { Attempt, RunStatus, RunTiming } from '../core/relay-types.ts';
import type { Failure } from '../core/stream-error.ts';
import type { Tables } from './schema.ts';

/** A run without its text. */
export interface RunState {
  id: string;
  userId: string;
  sessionId: string;
  instanceId: string;
  status: RunStatus;
  lastSeq: number | null;
  hasLog: boolean;
  /** What its user must be granted to read it. */
  scope: string | null;
}

export interface RunRecord extends RunState {
  turn: number;
  model: string;
  wasDelivered: boolean;
  createdAt: number;
  endedAt: number | null;
  input: Message[];
  /** Null until the run has ended. */
  answer: Answer | null;
  error: Failure | null;
  timing: RunTiming | null;
  /** Stored with the ending, so empty for a run that a crash ended. */
  attempts: Attempt[];
}

export const STATE_COLUMNS = [
  'id',
  'user_id',
  'session_id',
  'instance_id',
  'status',
  'last_seq',
  'has_log',
  'scope',
] as const;

export function toRunState(row: Pick<Tables['tw_runs'], (typeof STATE_COLUMNS)[number]>): RunState {
  return {
    id: row.id,
    userId: row.user_id,
    sessionId: row.session_id,
    instanceId: row.instance_id,
    status: row.status,
    lastSeq: row.last_seq,
    hasLog: row.has_log === 1,
    scope: row.scope,
  };
}

export function toRunRecord(row: Selectable<Tables['tw_runs']>): RunRecord {
  return {
    ...toRunState(row),
    turn: row.turn,
    model: row.model,
    wasDelivered: row.was_delivered === 1,
    createdAt: row.created_at,
    endedAt: row.ended_at,
    input: JSON.parse(row.input),
    answer: JSON.parse(row.answer ?? 'null'),
    error: JSON.parse(row.error ?? 'null'),
    timing: JSON.parse(row.timing ?? 'null'),
    attempts: JSON.parse(row.attempts ?? '[]'),
  };
}
