import { z } from 'zod';
import type { StreamEvent } from '../../core/events.ts';
import { asObject, asString } from '../../core/json.ts';
import type { User } from '../../core/user.ts';
import { END_ANSWER, NO_TASK } from '../../decode/dialects/nl2sql.ts';
import { NL2SQLNode, toNL2SQLEvent } from '../../nl2sql/client/events.ts';
import { NOTE, type Pipeline } from '../../nl2sql/service/pipeline.ts';
import { scopeOf } from '../../nl2sql/service/service.ts';
import { checkScope } from '../../runs/refusal.ts';
import type { App, Services } from '../../server/context.ts';
import { badRequest, detailShape, HttpError } from '../../server/http-error.ts';
import { readJson, validate } from '../../server/request-body.ts';
import { type Render, streamRun } from '../../server/run-stream.ts';
import { checkUserId, idempotencyOf, question, unlessEmpty } from '../fields.ts';

const MAX_QUESTION_LENGTH = 10_000;
/** Far below the relay's limit, because the body is read before its sender is known. */
const MAX_BODY_BYTES = 256 * 1024;

const scopePart = unlessEmpty(z.union([z.string().max(128), z.number()], 'must be a string').transform(String));
const generateRequest = z.looseObject({
  user_question: question.max(MAX_QUESTION_LENGTH, `must be at most ${MAX_QUESTION_LENGTH} characters`),
  bbk: scopePart,
  domain: scopePart,
  verbose: z.boolean().nullish(),
});

/** A pipeline's `message`, `dict`, `error` and `end` events. The run is cancelled if its client leaves. */
export function mountNl2sql(app: App, services: Services): void {
  const { relay, models, settings, authenticate } = services;

  app.post('/nl2sql/generate', async (c) => {
    c.set('errorShape', detailShape);
    const request = c.env.incoming;
    const { token, ...body } = await readJson(request, Math.min(MAX_BODY_BYTES, settings.limits.maxRequestBytes));
    const user = await authenticate({
      request,
      token: (!request.headers.authorization && asString(token)) || undefined,
    });
    const { user_question, bbk, domain, verbose, user_id } = validate(generateRequest, body);
    checkUserId(user_id, user);
    const { pipeline, scope } = choose(services, user, scopeOf({ bbk, domain }));
    const run = await relay.startRun({
      ...c.get('trace'),
      user,
      scope,
      messages: [{ role: 'user', content: user_question }],
      model: { name: models.forSql.name, producer: pipeline.producerFor({ question: user_question, bbk, domain }) },
      params: {},
      idempotency: idempotencyOf(c, body),
    });
    return streamRun(c, services, run, renderPipeline(verbose === true), { stopsIfLeft: true });
  });
}

function choose(
  { pipelines }: Services,
  user: User,
  scope: string | undefined,
): { pipeline: Pipeline; scope?: string } {
  const pipeline = pipelines.get(scope) ?? pipelines.get(undefined);
  const isScoped = pipeline !== pipelines.get(undefined);
  // This comes first, so that a user cannot find out which other scopes exist.
  if (scope !== undefined && (isScoped || pipeline === undefined)) checkScope(user, scope);
  if (pipeline !== undefined) return isScoped ? { pipeline, scope } : { pipeline };
  if (scope === undefined) throw badRequest('bbk', 'and domain are required');
  throw new HttpError(404, 'not_found', `There is no catalog for the scope ${scope}`);
}

function renderPipeline(withNotes: boolean): Render {
  // An ending that comes from outside the pipeline, such as a Stop, names no node.
  let current: string = NL2SQLNode.GET_REC_DATASET;
  const frameOf = (event: StreamEvent): string => {
    if (event.type === 'node') current = event.node;
    if (event.type === 'extra') {
      const { node, text } = asObject(event.value);
      return withNotes && event.name === NOTE ? frame('message', asString(node), asString(text)) : '';
    }
    const named = toNL2SQLEvent(event);
    if (named === undefined) return '';
    if (named.event === 'end') return END;
    return frame(named.event, named.node || current, named.message, named.task) + (named.event === 'error' ? END : '');
  };
  return (events) => events.map(frameOf).join('');
}

// Both are spaced as Python's `json.dumps` writes them, for clients that match the text.
const END = `event: end\ndata: {"status": "done", "answer": "${END_ANSWER}"}\n\n`;

function frame(type: string, node: string, message: string, task: number = NO_TASK): string {
  return `event: ${type}\ndata: {"node": ${JSON.stringify(node)}, "msg": ${JSON.stringify(message)}, "task": ${task}}\n\n`;
}
