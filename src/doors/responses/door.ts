import type { Model } from '../../providers/models.ts';
import type { Relay } from '../../runs/relay.ts';
import type { Call, Door, Reading, Reply, Services, Start } from '../door.ts';
import { findModel, validate } from '../fields.ts';
import { openaiShape } from '../openai/errors.ts';
import { badRequest, RequestError } from '../request-error.ts';
import { historyOf, resolveReferences } from './context.ts';
import { responseIdOf, runIdOfResponse } from './ids.ts';
import { messagesOf } from './messages.ts';
import { ResponseStream, WholeResponse } from './renderer.ts';
import { paramsOf, responseRequest } from './request.ts';
import { type Description, describe, ResponseObject } from './response.ts';
import { type StoredResponse, StoredResponses } from './stored.ts';

/** OpenAI's Responses API. A response is a run in a session of its own, so chains can branch and each can be deleted. */
export function responsesDoor(services: Services): Door {
  const { relay } = services;
  return {
    errorShape: openaiShape,
    routes: [
      { method: 'POST', path: '/v1/responses', body: {}, parse: (call) => create(call, services) },
      { method: 'GET', path: '/v1/responses/:id', parse: (call) => retrieve(call, relay) },
      { method: 'POST', path: '/v1/responses/:id/cancel', parse: (call) => cancel(call, relay) },
      { method: 'DELETE', path: '/v1/responses/:id', parse: (call) => remove(call, relay) },
    ],
  };
}

async function create(call: Call, { relay, models }: Services): Promise<Start> {
  const request = validate(responseRequest, call.body);
  const { instructions, previous_response_id: previousId, stream, background } = request;
  const [mayTruncate, isUnlisted] = [request.truncation === 'auto', request.store === false];
  const model = findModel(models, request.model, 404);
  const params = paramsOf(request, model);
  const stored = new StoredResponses(relay, call);
  const messages = messagesOf(await resolveReferences(request.input, stored));
  const earlier = previousId ? await historyOf(previousId, messages, mayTruncate, stored) : [];
  const description = describe(request, model.name);
  return {
    start: {
      model: mayTruncate ? model : keepingHistory(model),
      // Instructions hold for one response, so they are kept out of the input that later ones inherit.
      history: instructions ? [{ role: 'system', content: instructions }, ...earlier] : earlier,
      messages,
      params,
      isUnlisted,
      doorData: { response: description },
    },
    async read(run): Promise<Reading | Reply> {
      // A repeated request is answered as the first was, with its time of creation.
      const first = run.isNew || isUnlisted ? undefined : await find(stored, run.id);
      const shown: Description = first?.description ?? description;
      if (background && stream) return { run, renderer: new ResponseStream(run.id, shown) };
      if (background)
        return {
          status: 200,
          json: first ? await stored.render(first, true) : new ResponseObject(run.id, shown, () => {}),
        };
      return stream
        ? { run, renderer: new ResponseStream(run.id, shown), opens: 'with-output', stopsIfLeft: true }
        : { run, renderer: new WholeResponse(run.id, shown), opens: 'at-end', stopsIfLeft: true };
    },
  };
}

async function retrieve(call: Call, relay: Relay): Promise<Reading | Reply> {
  const [stream, cursor] = [call.query.get('stream') ?? 'false', call.query.get('starting_after')];
  if (stream !== 'true' && stream !== 'false') throw badRequest('stream', 'must be true or false');
  if (cursor !== null && !/^(?:-1|\d{1,15})$/.test(cursor))
    throw badRequest('starting_after', 'must be the sequence_number of an event');
  const stored = new StoredResponses(relay, call);
  const response = await find(stored, runIdOfResponse(call.id));
  if (stream === 'false') return { status: 200, json: await stored.render(response, true) };
  const { run, description } = response;
  if (!description.background) throw badRequest('stream', 'needs a response that was created with background: true');
  // A reading keeps its run for as long as it lasts, so it gets one without the text.
  const state = await relay.findRun(call.user, run.id);
  return { run: state, renderer: new ResponseStream(run.id, description, Number(cursor ?? -1)) };
}

async function cancel(call: Call, relay: Relay): Promise<Reply> {
  const { run } = await find(new StoredResponses(relay, call), runIdOfResponse(call.id));
  await relay.stop(run);
  const stored = new StoredResponses(relay, call);
  return { status: 200, json: await stored.render(await find(stored, run.id), true) };
}

async function remove(call: Call, relay: Relay): Promise<Reply> {
  const { run } = await find(new StoredResponses(relay, call), runIdOfResponse(call.id));
  await relay.deleteSession(run.userId, run.sessionId);
  return { status: 200, json: { id: responseIdOf(run.id), object: 'response', deleted: true } };
}

async function find(stored: StoredResponses, runId: string | undefined): Promise<StoredResponse> {
  const response = await stored.load(runId);
  if (response === undefined) throw new RequestError(404, 'not_found', 'There is no such stored response');
  return response;
}

/** A session's history is shortened when a model finds it too long. This API fails instead, unless told otherwise. */
function keepingHistory({ name, producer }: Model): Start['start']['model'] {
  return { name, producer: (input, emit, signal) => producer({ ...input, historyLength: 0 }, emit, signal) };
}
