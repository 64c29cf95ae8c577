import { z } from 'zod';
import type { User } from '../../core/user.ts';
import type { Pipeline } from '../../nl2sql/service/pipeline.ts';
import { scopeOf } from '../../nl2sql/service/service.ts';
import { checkScope } from '../../runs/refusal.ts';
import type { Call, Door, Services, Start } from '../door.ts';
import { checkUserId, question, unlessEmpty, validate } from '../fields.ts';
import { badRequest, detailShape, RequestError } from '../request-error.ts';
import { PipelineFrames } from './renderer.ts';

const MAX_QUESTION_LENGTH = 10_000;
/** Far below the relay's limit, because the body may be read before its sender is known. */
const MAX_BODY_BYTES = 256 * 1024;

const scopePart = unlessEmpty(z.union([z.string().max(128), z.number()], 'must be a string').transform(String));
const generateRequest = z.looseObject({
  user_question: question.max(MAX_QUESTION_LENGTH, `must be at most ${MAX_QUESTION_LENGTH} characters`),
  bbk: scopePart,
  domain: scopePart,
  verbose: z.boolean().nullish(),
});

/** For NL2SQL clients. The run is cancelled if its client leaves. */
export function nl2sqlDoor({ nl2sql }: Services): Door {
  const parse = ({ body, user }: Call): Start => {
    const { user_question, bbk, domain, verbose, user_id } = validate(generateRequest, body);
    checkUserId(user_id, user);
    const { pipeline, scope } = choose(nl2sql, user, scopeOf({ bbk, domain }));
    return {
      start: {
        scope,
        messages: [{ role: 'user', content: user_question }],
        model: { name: nl2sql.modelName, producer: pipeline.producerFor({ question: user_question, bbk, domain }) },
        params: {},
      },
      read: (run) => ({ run, renderer: new PipelineFrames(verbose === true), stopsIfLeft: true }),
    };
  };
  const body = { allowToken: true, maxBytes: MAX_BODY_BYTES };
  return { errorShape: detailShape, routes: [{ method: 'POST', path: '/nl2sql/generate', body, parse }] };
}

function choose(
  { pipelines }: Services['nl2sql'],
  user: User,
  scope: string | undefined,
): { pipeline: Pipeline; scope?: string } {
  const pipeline = pipelines.get(scope) ?? pipelines.get(undefined);
  const isScoped = pipeline !== pipelines.get(undefined);
  // This comes first, so that a user cannot find out which other scopes exist.
  if (scope !== undefined && (isScoped || pipeline === undefined)) checkScope(user, scope);
  if (pipeline !== undefined) return isScoped ? { pipeline, scope } : { pipeline };
  if (scope === undefined) throw badRequest('bbk', 'and domain are required');
  throw new RequestError(404, 'not_found', `There is no catalog for the scope ${scope}`);
}
