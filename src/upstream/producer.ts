import type { Message } from '../client/relay-types.ts';
import type { StreamEvent } from '../events/events.ts';

export interface User {
  id: string;
  name?: string;
  /** The catalogs that the user may ask about, each as `<bbk>/<domain>`. */
  scopes?: readonly string[] | 'all';
}

export function isGranted({ scopes }: User, scope: string): boolean {
  return scopes === 'all' || (Array.isArray(scopes) && scopes.includes(scope));
}

export interface ProducerInput {
  /** The session's history, then the new messages. */
  messages: Message[];
  /** The request's own settings, such as `temperature` and `tools`. */
  params: Record<string, unknown>;
  user: User;
  /** The tracing headers to pass upstream. */
  traceHeaders: Record<string, string>;
  /** What the door would like, where the model's settings do not say. */
  thinkTags?: boolean;
}

/** Returns a promise when the store has fallen behind: produce no more until it resolves. */
export type Emit = (event: StreamEvent) => Promise<void> | undefined;

/**
 * Makes one run's events. It ends the run by emitting `finish` or `error`, or else by returning or throwing.
 * The signal aborts once the run has ended, for that or any other reason.
 */
export type Producer = (input: ProducerInput, emit: Emit, signal: AbortSignal) => Promise<void>;

/** The start of an image or a file that a message holds inline, with its media type. */
export const INLINE_DATA: RegExp = /^data:([\w/+.-]+);base64,/;

export function isInstruction({ role }: Message): boolean {
  return role === 'system' || role === 'developer';
}

/** The text of a message, without its images and other parts. */
export function textOf({ content }: Message): string {
  if (!Array.isArray(content)) return content ?? '';
  return content
    .map((part) => (part as { text?: unknown } | null)?.text)
    .filter((text) => typeof text === 'string')
    .join('\n');
}
