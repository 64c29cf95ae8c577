import { z } from 'zod';
import type { Call, Door, Route, Services, Start } from '../door.ts';
import { findModel, messages, validate } from '../fields.ts';
import { badRequest } from '../request-error.ts';
import { callStyleOf } from './choice.ts';
import { Completion } from './completion.ts';
import { openaiShape } from './errors.ts';
import { CompletionRenderer } from './renderer.ts';

const completionRequest = z.looseObject({
  model: z.string().optional(),
  messages,
  store: z.boolean().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().nullish() }).nullish(),
});

/** Gateways take these for where to send a request, and with which key. */
const ROUTING_FIELDS = ['api_base', 'base_url', 'api_key'];

/** OpenAI's Chat Completions. Each request is a run of its own, cancelled if its client leaves. */
export function openaiDoor(services: Services): Door {
  const parse = (call: Call): Start => parseCompletion(call, services);
  return { errorShape: openaiShape, routes: [{ method: 'POST', path: '/v1/chat/completions', body: {}, parse }] };
}

/** OpenAI's list of models, which the page reads too. */
export function modelsDoor({ models }: Services): Door {
  const describe = (id: string): object => ({ id, object: 'model', created: 0, owned_by: 'tokenwire' });
  const routes: Route[] = [
    {
      method: 'GET',
      path: '/v1/models',
      parse: () => ({ status: 200, json: { object: 'list', data: models.names.map(describe) } }),
    },
    {
      method: 'GET',
      path: '/v1/models/:rest',
      parse: ({ id }) => ({ status: 200, json: describe(findModel(models, id, 404).name) }),
    },
  ];
  return { errorShape: openaiShape, routes };
}

function parseCompletion({ body }: Call, { models }: Services): Start {
  const { model: name, messages, stream, stream_options, ...params } = validate(completionRequest, body);
  const routing = ROUTING_FIELDS.find((field) => field in params);
  if (routing) throw badRequest(routing, "cannot be set by a client: it comes from the relay's settings");
  const model = findModel(models, name, 404);
  const wantsUsageChunk = stream_options?.include_usage === true;
  return {
    // Think tags stay in the text, because clients that read them from the upstream must go on getting them.
    start: { messages, model, params, thinkTags: false, isUnlisted: params.store !== true },
    read: (run) => ({
      run,
      renderer: new CompletionRenderer(
        new Completion(run.id, model.name, wantsUsageChunk, callStyleOf(params)),
        stream === true,
      ),
      // An upstream's refusal keeps its status.
      opens: stream ? 'with-output' : 'at-end',
      stopsIfLeft: true,
    }),
  };
}
