import type { JsonObject } from '../../core/json.ts';
import type { Message } from '../../core/messages.ts';
import { badRequest, RequestError } from '../request-error.ts';
import { itemIdOf, runIdOfItem, runIdOfResponse } from './ids.ts';
import type { InputItem, Item } from './items.ts';
import { messagesOf } from './messages.ts';
import type { StoredResponse, StoredResponses } from './stored.ts';

// What a request takes from earlier responses: the items that it refers to, and the chain that it continues.

const MAX_RESPONSES = 1000;
const MAX_SIZE = 32 * 1024 * 1024;
const LIMITS = `the limit of ${MAX_RESPONSES} responses or ${MAX_SIZE} characters`;

/** Puts each item in the place of the reference to it. */
export async function resolveReferences(input: InputItem[], stored: StoredResponses): Promise<Item[]> {
  const references = input.filter((item) => item.type === 'item_reference');
  const ids = new Set(references.map(({ id }) => id));
  // Or a short request could repeat one long item until the heap is full.
  if (ids.size < references.length) throw badRequest('input', 'cannot refer to the same item twice');
  const runIds = new Set(references.flatMap(({ id }) => runIdOfItem(id) ?? []));
  const outputs = new Map<string | undefined, Map<unknown, Item[]>>();
  for (const runId of runIds) {
    const response = await stored.load(runId);
    if (runIds.size > MAX_RESPONSES || stored.size > MAX_SIZE)
      throw badRequest('input', `refers to more than ${LIMITS}`);
    if (response === undefined) break;
    const items = await itemsOf(response, stored, ids.has(itemIdOf('rs', runId, 'signed')));
    outputs.set(
      runId,
      Map.groupBy(items, ({ id }) => id),
    );
  }
  return input.flatMap((item, index) => {
    if (item.type !== 'item_reference') return item;
    const output = outputs.get(runIdOfItem(item.id));
    // Signatures expire with their run's log, and a model can go on without them.
    const found = output?.get(item.id) ?? (output && item.id.startsWith('rs_') ? [] : undefined);
    if (found) return found;
    const field = `input.${index}.id`;
    throw new RequestError(404, 'item_not_found', `${field} names no item of a stored response`, { field });
  });
}

/**
 * The messages of a response and of all before it. Each stores only its own input and a link to its parent.
 * With `mayTruncate`, the history begins after a response that is gone, or where a limit is reached.
 */
export async function historyOf(
  previousId: string,
  input: Message[],
  mayTruncate: boolean,
  stored: StoredResponses,
): Promise<Message[]> {
  const exchanges: Message[][] = [];
  // Only the calls since the user's last message need their signatures.
  let needsSignatures = !hasQuestion(input);
  for (let id: string | null = previousId; id !== null; ) {
    const response = await stored.load(runIdOfResponse(id));
    if (response === undefined || exchanges.length === MAX_RESPONSES || stored.size > MAX_SIZE) {
      if (mayTruncate && exchanges.length > 0) break;
      throw response ? tooLong() : notFound(exchanges.length === 0 ? undefined : id);
    }
    const { run, description }: StoredResponse = response;
    if (run.status === 'running')
      throw badRequest('previous_response_id', 'names a response that is still in progress');
    exchanges.push([...run.input, ...messagesOf(await itemsOf(response, stored, needsSignatures))]);
    needsSignatures &&= !hasQuestion(run.input);
    id = description.previous_response_id;
  }
  return exchanges.reverse().flat();
}

/** A call that was not closed was never the client's to run, so it is left out. */
async function itemsOf(
  response: StoredResponse,
  stored: StoredResponses,
  isSigned: boolean,
): Promise<(Item & JsonObject)[]> {
  const { output } = await stored.render(response, isSigned);
  return output.items
    .map((item) => item.toJSON() as Item & JsonObject)
    .filter((item) => item.status === 'completed' || !('call_id' in item));
}

function hasQuestion(messages: Message[]): boolean {
  return messages.some(({ role }) => role === 'user');
}

const ADVICE = 'Set truncation to auto to go on without the older responses.';

function tooLong(): RequestError {
  return badRequest('previous_response_id', `names a chain longer than ${LIMITS}. ${ADVICE}`);
}

function notFound(ancestorId: string | undefined): RequestError {
  const field = 'previous_response_id';
  const complaint = ancestorId ? `follows ${ancestorId}, which was deleted. ${ADVICE}` : 'names no stored response';
  return new RequestError(400, 'previous_response_not_found', `${field} ${complaint}`, { field });
}
