import { asObject } from '../../core/json.ts';
import type { Message } from '../../core/messages.ts';
import { checkScope } from '../../runs/refusal.ts';
import type { Sessions } from '../../store/sessions.ts';
import type { Call } from '../door.ts';
import { hashOf } from '../fields.ts';
import { badRequest, RequestError } from '../request-error.ts';
import { type Exchange, ExchangeView, exchangesOf } from './history.ts';
import { hasResult, isAnswered, lastStepOf, resultOf, type UiMessage, type UiPart } from './messages.ts';
import { answerOf, noteOf, type TurnNote } from './turn-note.ts';

/** A request that ends in an assistant's message, to which the client has added results or the user's decisions. */
export interface Continuation {
  /** That message. */
  message: UiMessage;
  /** The results and refusals that the session does not have yet. */
  results: Message[];
  note: TurnNote;
  /** The run whose approvals the request decides, if it decides any. */
  decidesRunId: string | undefined;
}

export const ALREADY_DECIDED =
  'This approval has been answered already, or the chat has moved on. Load the chat again.';

export async function continuationOf(
  call: Call,
  sessions: Sessions,
  sessionId: string,
  sent: UiMessage,
): Promise<Continuation> {
  const key = call.header('idempotency-key');
  const requestKey = key === undefined ? undefined : hashOf(key);
  const { value: runs = [] } = (await exchangesOf(sessions, call.user.id, sessionId).next()) as { value?: Exchange };
  for (const { scope } of runs) checkScope(call.user, scope);
  // A repeated request is judged as it was the first time. It then finds the run that it started.
  const before = runs.filter((run) => requestKey === undefined || noteOf(run).requestKey !== requestKey);
  const view = before.length > 0 ? new ExchangeView(before) : undefined;
  const stored = sent.id === undefined || sent.id === view?.reply.id ? view : undefined;
  const lastRun = before.at(-1);

  const decisions = sent.parts.filter(
    (part) =>
      part.state === 'approval-responded' &&
      isNewDecision(part, stored?.callOf(part.toolCallId), lastRun?.status === 'completed'),
  );
  const step = lastStepOf(sent).filter(isAnswered);
  if (step.length === 0 && decisions.length === 0)
    throw badRequest('messages', "must end in the user's message or in a tool's result");
  // The results of tools that ran on the server are stored already.
  const isFromClient = ({ toolCallId: id }: UiPart): boolean => {
    const storedCall = stored?.callOf(id);
    return storedCall === undefined || !hasResult(storedCall) || stored?.ranInClient.has(id) === true;
  };
  const answered = [...step.filter(hasResult).filter(isFromClient), ...decisions];
  const [answers, results] = [answered.map(answerOf), answered.flatMap(resultOf)];
  const note = { answers, requestKey, continued: stored ? undefined : sent };
  if (stored === undefined || decisions.length === 0) return { message: sent, results, note, decidesRunId: undefined };
  // The stored call is the one that runs, whatever the client's copy says.
  stored.answer(answers, results);
  return { message: stored.reply, results, note, decidesRunId: lastRun?.id };
}

/** Refuses a decision on a call that is not waiting for one, since it could run the tool a second time. */
function isNewDecision(sent: UiPart, stored: UiPart | undefined, hasCompleted: boolean): boolean {
  if (stored !== undefined && asObject(stored.approval).id === asObject(sent.approval).id) {
    if (stored.state === 'approval-requested') return true;
    // After a run that broke off, nobody knows whether the tool ran.
    if (stored.state === 'approval-responded' && hasCompleted) return false;
  }
  throw new RequestError(409, 'already_decided', ALREADY_DECIDED);
}
