import type { StreamError } from './stream-error.ts';

export type FinishReason = 'stop' | 'length' | 'tool_calls' | 'content_filter' | 'error' | 'other';

export interface Usage {
  inputTokens: number;
  outputTokens: number;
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
  | NodeEvent
  | ReplaceEvent
  | ExtraEvent
  | FinishEvent;

/** Every stream ends in exactly one `finish` or one `error`. */
export type StreamEvent = AnswerEvent | FailureEvent;

export function isTerminal(event: StreamEvent): event is FinishEvent | FailureEvent {
  return event.type === 'finish' || event.type === 'error';
}
