import { z } from 'zod';
import type { Call, Door, Services, Start } from '../door.ts';
import { checkUserId, findModel, question, sessionId, unlessEmpty, validate } from '../fields.ts';
import { badRequest, detailShape } from '../request-error.ts';
import { ChatFrames } from './renderer.ts';

const chatRequest = z.looseObject({
  q: unlessEmpty(question),
  query: unlessEmpty(question),
  session_id: unlessEmpty(sessionId),
  sid: unlessEmpty(sessionId),
  new_session: unlessEmpty(z.coerce.string().pipe(z.stringbool({ error: 'must be true or false' }))),
  model: unlessEmpty(z.union([z.string(), z.number()], 'must be a number or a name').transform(String)),
});

/** For clients of a chat server that sends `{content, create_at}` frames. */
export function chatFramesDoor({ models }: Services): Door {
  // These clients choose a model by number. If the relay has none of such a name, every number means its default.
  const hasNumbers = models.names.some((name) => name === '1' || name === '2');
  const meansDefault = hasNumbers ? ['0'] : ['0', '1', '2'];

  const parse = ({ body, user }: Call): Start => {
    const { q, query, session_id, sid, new_session, model: name = '0', user_id } = validate(chatRequest, body);
    const content = q ?? query;
    if (content === undefined) throw badRequest('q', 'is required, or else query');
    checkUserId(user_id, user);
    return {
      start: {
        sessionId: new_session ? undefined : (session_id ?? sid),
        messages: [{ role: 'user', content }],
        model: findModel(models, meansDefault.includes(name) ? undefined : name),
        params: {},
        stopsPrevious: true,
      },
      read: (run) => ({ run, renderer: new ChatFrames(run.sessionId) }),
    };
  };

  return {
    errorShape: detailShape,
    routes: [{ method: 'POST', path: '/chat/stream', body: { allowForm: true }, parse }],
  };
}
