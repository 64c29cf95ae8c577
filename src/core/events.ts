import type { StreamError } from './stream-error.ts';

export const FINISH_REASONS = ['stop', 'length', 'tool_calls', 'content_filter', 'error', 'other'] as const;

export type FinishReason = (typeof FINISH_REASONS)[number];

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  /** Input tokens that the provider read from its cache, if it said. */
  cachedTokens?: number;
  /** Output tokens that the model spent on reasoning, if the provider said. */
  reasoningTokens?: number;
}

export interface ToolCall {
  id: string;
  name: string;
  /** The string from the wire, which a model may leave empty or invalid. */
  arguments: string;
}

export interface Ending {
  /** Null when the provider gave no reason. */
  finishReason: FinishReason | null;
  rawFinishReason: string | null;
  usage: Usage | null;
  sessionId: string | null;
}

/** The first event of a relay's run. */
export interface StartEvent {
  type: 'start';
  runId: string;
  sessionId: string;
  model: string;
}

export type TextKind = 'text' | 'reasoning' | 'refusal';

export interface TextEvent<Kind extends TextKind = TextKind> {
  type: Kind;
  text: string;
  /** Names the part of this step that the piece begins or goes back to. Without it, a piece follows the one before. */
  part?: string;
  /** The pipeline node that wrote this piece. */
  node?: string;
  task?: number;
}

/** A piece of a call's `arguments`. `index` counts the calls from 0 in order of first appearance. */
export interface ToolDeltaEvent extends ToolCall {
  type: 'tool-delta';
  index: number;
}

/** A call whose arguments have all arrived. */
export interface ToolCallEvent extends ToolCall {
  type: 'tool-call';
}

/** A step begins: one model call and its tools. A run with none is one step. */
export interface StepEvent {
  type: 'step';
}

/** The outcome of the call `id`, whose tool ran on the server. A later one in the same step replaces it. */
export interface ToolResultEvent {
  type: 'tool-result';
  id: string;
  output: unknown;
  isError: boolean;
}

/** The call `id` waits for the user's consent. The run ends, and the user's answer starts the next. */
export interface ApprovalEvent {
  type: 'approval';
  id: string;
  approvalId: string;
}

/** A page or a document that the answer cites. */
export interface Source {
  id: string;
  url?: string;
  title?: string;
  mediaType?: string;
  filename?: string;
}

export interface SourceEvent extends Source {
  type: 'source';
}

/** A file that the answer holds. `url` may be a `data:` URL. */
export interface FileEvent {
  type: 'file';
  mediaType: string;
  url: string;
}

/** A value of the application's own. One with an `id` replaces the earlier one of that name and id, in its place. */
export interface DataEvent {
  type: 'data';
  name: string;
  id?: string;
  value: unknown;
}

/** Takes back everything since the last `step`. */
export interface ResetEvent {
  type: 'reset';
  reason: string;
}

export interface NodeEvent {
  type: 'node';
  node: string;
  state: 'start' | 'complete';
  task: number;
}

/** Replaces all text so far. */
export interface ReplaceEvent {
  type: 'replace';
  text: string;
}

/** What the provider sent beside the answer, under the provider's own name for it. */
export interface ExtraEvent {
  type: 'extra';
  name: string;
  value: unknown;
}

export interface FinishEvent extends Ending {
  type: 'finish';
}

export interface FailureEvent {
  type: 'error';
  error: StreamError;
}

/** What iteration yields: it throws an error instead. */
export type AnswerEvent =
  | StartEvent
  | TextEvent<'text'>
  | TextEvent<'reasoning'>
  | TextEvent<'refusal'>
  | ToolDeltaEvent
  | ToolCallEvent
  | StepEvent
  | ToolResultEvent
  | ApprovalEvent
  | SourceEvent
  | FileEvent
  | DataEvent
  | ResetEvent
  | NodeEvent
  | ReplaceEvent
  | ExtraEvent
  | FinishEvent;

/** Every stream ends in exactly one `finish` or one `error`. */
export type StreamEvent = AnswerEvent | FailureEvent;

export function isTerminal(event: StreamEvent): event is FinishEvent | FailureEvent {
  return event.type === 'finish' || event.type === 'error';
}
