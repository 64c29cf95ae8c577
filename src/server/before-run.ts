import { z } from 'zod';
import { asObject, type JsonObject } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { StreamError } from '../core/stream-error.ts';
import type { User } from '../core/user.ts';
import { firstIssue } from '../core/validation.ts';
import { listOf, message } from '../doors/fields.ts';
import { RequestError } from '../doors/request-error.ts';
import type { Models } from '../providers/models.ts';
import type { RunRequest } from '../runs/starter.ts';
import type { Observer } from '../runs/types.ts';

/** A run that has been asked for. Nothing of it is stored yet. */
export interface RunProposal {
  user: User;
  model: string;
  /** All the messages that the request brings. The history that the relay has stored is not among them. */
  messages: Message[];
  params: Record<string, unknown>;
  /** The request's own fields, unchecked. */
  body: Record<string, unknown>;
  /** Undefined if the request names no session. */
  sessionId: string | undefined;
}

/** Each takes the place of what was asked for. */
export interface RunChanges {
  model?: string;
  messages?: Message[];
  params?: Record<string, unknown>;
  /** The only system prompt of this run, in place of the policy's. */
  system?: string;
}

/** To refuse the run, throw a `RequestError`, or another error that has a `status`. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that only checks has no return statement.
export type BeforeRun = (run: RunProposal) => Promise<RunChanges | undefined | void> | RunChanges | undefined | void;

// Anything else, such as `false` or an error that is returned, may have been meant as a refusal, and so starts no run.
const runChanges = z
  .custom((value) => Object.prototype.toString.call(value) === '[object Object]', 'must be a plain object')
  .pipe(
    z.strictObject({
      model: z.string().optional(),
      messages: listOf(message).optional(),
      params: z.record(z.string(), z.unknown()).optional(),
      system: z.string().optional(),
      // A function may spread the proposal into its changes.
      user: z.unknown().optional(),
      body: z.unknown().optional(),
      sessionId: z.unknown().optional(),
    }),
  );

const CODES: Record<number, string> = { 401: 'unauthorized', 403: 'forbidden', 429: 'rate_limited' };

/** Shows a request to the application's `beforeRun`, and gives the request that is to be run. */
export async function askBeforeRun(
  beforeRun: BeforeRun,
  request: RunRequest,
  models: Models,
  observer: Observer,
): Promise<{ request: RunRequest; system: string | undefined }> {
  const { user, model, history, messages: added, params, body, sessionId } = request;
  const proposal = { user, model: model.name, messages: [...(history ?? []), ...added], params, body, sessionId };
  let returned: unknown;
  try {
    returned = await beforeRun(proposal);
  } catch (error) {
    if (isRefusal(error)) throw refusalOf(error);
    observer.threw('The beforeRun function failed', error);
    throw failed();
  }

  const { data: changes, error } = runChanges.nullish().safeParse(returned, { reportInput: true });
  const name = changes?.model ?? proposal.model;
  if (error || !models.get(name)) {
    const complaint = error ? firstIssue(error.issues).message : 'model must be one of the models';
    observer.trouble(`The beforeRun function returned changes that are not valid: ${complaint}`);
    throw failed();
  }
  const messages = changes?.messages ?? proposal.messages;
  const newFrom = history === undefined ? 0 : startOfNew(messages, added, changes?.messages && returned);
  return {
    request: {
      ...request,
      model: { name, producer: model.producer },
      history: history && messages.slice(0, newFrom),
      messages: messages.slice(newFrom),
      params: changes?.params ?? proposal.params,
    },
    system: changes?.system,
  };
}

/** Only the new messages are stored. They begin at the same message as before, or else are as many as before. */
function startOfNew(messages: Message[], added: Message[], returned: unknown): number {
  // Validation has copied the messages.
  const originals = (asObject(returned).messages ?? messages) as Message[];
  const index = originals.indexOf(added[0] as Message);
  return index === -1 ? Math.max(messages.length - added.length, 0) : index;
}

/** The failure of a call that the function made has a status too, but its message may hold a key or an address. */
function isRefusal(error: unknown): error is JsonObject & { status: number } {
  const fields = Object(error);
  const hasHeaders = 'headers' in fields && !(error instanceof RequestError);
  const isOfAnotherCall = 'response' in fields || hasHeaders || error instanceof StreamError;
  return Number.isInteger(fields.status) && fields.status >= 400 && fields.status <= 599 && !isOfAnotherCall;
}

function refusalOf(error: JsonObject & { status: number }): RequestError {
  if (error instanceof RequestError) return error;
  const { status, code, message } = error;
  return new RequestError(
    status,
    typeof code === 'string' ? code : (CODES[status] ?? 'refused'),
    typeof message === 'string' && message !== '' ? message : 'The run was refused',
  );
}

function failed(): RequestError {
  return new RequestError(500, 'internal', 'The beforeRun function failed');
}
