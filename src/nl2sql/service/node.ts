import type { Message } from '../../core/messages.ts';
import type { User } from '../../core/user.ts';

export interface Question {
  question: string;
  bbk: string | undefined;
  domain: string | undefined;
}

export interface NodeContext extends Question {
  user: User;
  /** What each node that this one depends on has returned, by its name. */
  results: Readonly<Record<string, unknown>>;
  /** Aborts when the client leaves or the run is stopped. */
  signal: AbortSignal;
  /** Sends a `dict` piece under this node's name. Await it, so that a slow store holds the node back. */
  write(text: string): Promise<void> | undefined;
  /** Sends a `message` to the clients that asked for notes. */
  note(text: string): void;
  /** Returns the model's whole reply, without its reasoning. A refused or cut reply fails the node. */
  ask(messages: Message[], onText?: (piece: string) => Promise<void> | undefined): Promise<string>;
}

export interface PipelineNode {
  name: string;
  /** The nodes that must have run before this one. */
  dependsOn?: readonly string[];
  /** The nodes that must wait for this one, as if they depended on it. */
  before?: readonly string[];
  run(context: NodeContext): unknown;
}

/** Fails a node with a message for the user. Any other error goes to the log alone. */
export class NodeFailure extends Error {
  override readonly name = 'NodeFailure';
}

/** Of two wordings, the one in the question's language. */
export function inLanguageOf(question: string, english: string, chinese: string): string {
  return /\p{Script=Han}/u.test(question) ? chinese : english;
}

/** How much of a model's or a database's words a failure repeats. */
export const MAX_QUOTE_LENGTH = 500;

/** Text on one line, of at most this length. */
export function clip(text: string, length: number): string {
  const line = text
    .slice(0, 4 * length)
    .trim()
    .replace(/\s+/g, ' ');
  return line.length > length ? `${line.slice(0, length - 1).replace(/\p{Cs}$/u, '')}…` : line;
}
