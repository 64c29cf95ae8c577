import type { StreamEvent } from '../core/events.ts';
import type { Message } from '../core/messages.ts';
import type { Attempt } from '../core/relay-types.ts';
import type { User } from '../core/user.ts';

export interface ProducerInput {
  /** The session's history, then the new messages. */
  messages: Message[];
  /** The request's own settings, such as `temperature` and `tools`. */
  params: Record<string, unknown>;
  /** Every field of the request as the client sent it, except `token`. None is checked, so treat them as user input. */
  body: Record<string, unknown>;
  user: User;
  /** The run's model, by the name that clients use. */
  model: string;
  runId: string;
  sessionId: string;
  /** The tracing headers to pass upstream. */
  traceHeaders: Record<string, string>;
  /** What the door would like, where the model's settings do not say. */
  thinkTags?: boolean;
  /** How many of the messages come from earlier turns. They alone may be left out if the model refuses the prompt. */
  historyLength?: number;
  /** The run's record of its requests to upstreams. Add one as it is sent, and set its `error` if it fails. */
  attempts: Attempt[];
}

/** Returns a promise when the store has fallen behind: produce no more until it resolves. */
export type Emit = (event: StreamEvent) => Promise<void> | undefined;

/**
 * Makes one run's events. It ends the run by emitting `finish` or `error`, or else by returning or throwing.
 * The signal aborts once the run has ended, for that or any other reason.
 */
export type Producer = (input: ProducerInput, emit: Emit, signal: AbortSignal) => Promise<void>;
