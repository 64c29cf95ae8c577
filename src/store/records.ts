import type { Selectable } from 'kysely';
import type { Answer } from '../core/answer.ts';
import type { JsonObject } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { unpackAnswer } from '../core/packed-answer.ts';
import type { Attempt, RunStatus, RunTiming } from '../core/relay-types.ts';
import type { Failure } from '../core/stream-error.ts';
import type { Tables } from './schema.ts';
import { damaged } from './store-error.ts';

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
  /** The characters of its input, its door's data and, once it has ended, its output, all as JSON. */
  size: number;
}

export interface RunRecord extends RunState {
  turn: number;
  model: string;
  wasDelivered: boolean;
  createdAt: number;
  endedAt: number | null;
  input: Message[];
  /** What its door remembers of the request. */
  doorData: JsonObject | null;
  /** Null until the run has ended. */
  answer: Answer | null;
  /** An agent's answer as the AI SDK's chunks. Null for other runs, and until the end. */
  uiOutput: JsonObject[] | null;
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
  'size',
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
    size: row.size,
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
    input: parseStored(row.input),
    doorData: parseStored(row.door_data ?? 'null'),
    answer: row.answer === null ? null : unpackAnswer(parseStored(row.answer)),
    uiOutput: parseStored(row.ui_output ?? 'null'),
    error: parseStored(row.error ?? 'null'),
    timing: parseStored(row.timing ?? 'null'),
    attempts: parseStored(row.attempts ?? '[]'),
  };
}

export function parseStored<T>(json: string): T {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the user's text.
    throw damaged('a stored row is garbled');
  }
}
