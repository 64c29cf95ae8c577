import { z } from 'zod';
import { errorMessage } from '../../client/push-stream.ts';
import { StepBreaks } from '../../core/flat-text.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { User } from '../../core/user.ts';
import type { RunState } from '../../store/records.ts';
import type { Reading, Services, Start } from '../door.ts';
import { checkUserId, findModel, question, sessionId } from '../fields.ts';
import { badRequest, type RequestError } from '../request-error.ts';
import { PushMessages } from './renderer.ts';

export const frameId = z.union([z.string().max(256), z.number()], 'must be a string or a number');

/** One request on a socket. */
export const frame = z.looseObject({
  id: frameId,
  command: z.enum(['chat', 'resume', 'abort', 'ping'], 'must be one of: chat, resume, abort, ping'),
  token: z.string().nullish(),
  data: z
    .looseObject({
      input: question.optional(),
      session_id: sessionId.nullish(),
      model: z.string().nullish(),
      run_id: sessionId.optional(),
      after: z.int().nonnegative().default(0),
    })
    .prefault({}),
});

export type Frame = z.output<typeof frame>;

export function parseChat({ id, data }: Frame, user: User, { models }: Services): Start<Reading> {
  checkUserId(data.user_id, user);
  if (data.input === undefined) throw badRequest('data.input', 'is required');
  return {
    start: {
      sessionId: data.session_id ?? undefined,
      messages: [{ role: 'user', content: data.input }],
      model: findModel(models, data.model),
      params: {},
    },
    body: data,
    read: (run) => ({ run, renderer: new PushMessages(id, run) }),
  };
}

export async function parseResume(request: Frame, user: User, services: Services): Promise<Reading> {
  const run = await findRun(request, user, services);
  const { after } = request.data;
  // A client that resumes at the very end is told the ending again.
  const cursor = after === run.lastSeq ? after - 1 : after;
  // Whether the next piece begins a new step's text depends on the events before the cursor.
  const breaks = new StepBreaks();
  let seq = 0;
  if (cursor > 0) await services.relay.replay(run, (event) => ++seq <= cursor && breaks.apply(event));
  return { run, cursor, renderer: new PushMessages(request.id, run, breaks) };
}

export function findRun({ data }: Frame, user: User, { relay }: Services, runId = data.run_id): Promise<RunState> {
  checkUserId(data.user_id, user);
  if (runId === undefined) throw badRequest('data.run_id', 'is required');
  return relay.findRun(user, runId);
}

export function pushShape(id: Frame['id'] | null, { status, code, message }: RequestError): object {
  const failure = { code: status === 401 ? 'unauthorized' : 'provider', providerCode: code, status, message } as const;
  return errorMessage(id, new StreamError(failure));
}
