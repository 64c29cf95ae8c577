import { z } from 'zod';
import type { StreamEvent } from '../../core/events.ts';
import { encodeSse } from '../../sse/encode.ts';
import type { App, Services } from '../../server/context.ts';
import { badRequest, detailShape } from '../../server/http-error.ts';
import { readJsonOrForm, validate } from '../../server/request-body.ts';
import { jsonFrame, streamRun } from '../../server/run-stream.ts';
import { checkUserId, idempotencyOf, question, sessionId, unlessEmpty } from '../fields.ts';

const chatRequest = z.looseObject({
  q: unlessEmpty(question),
  query: unlessEmpty(question),
  session_id: unlessEmpty(sessionId),
  sid: unlessEmpty(sessionId),
  new_session: unlessEmpty(z.coerce.string().pipe(z.stringbool({ error: 'must be true or false' }))),
  model: unlessEmpty(z.union([z.string(), z.number()], 'must be a number or a name').transform(String)),
});

/** `{content, create_at}` frames, then `[DONE]`, the session id and `[END]`. */
export function mountChatFrames(app: App, services: Services): void {
  const { relay, models, settings, userOf } = services;
  // Clients of a server with two models send a number even to a relay that names none.
  const hasNumbers = models.names.some((name) => name === '1' || name === '2');
  const unnamed = hasNumbers ? ['0'] : ['0', '1', '2'];

  app.post('/chat/stream', async (c) => {
    c.set('errorShape', detailShape);
    const user = await userOf(c);
    const body = await readJsonOrForm(c.env.incoming, settings.limits.maxRequestBytes);
    const { q, query, session_id, sid, new_session, model: name = '0', user_id } = validate(chatRequest, body);
    const content = q ?? query;
    if (content === undefined) throw badRequest('q', 'is required, or else query');
    checkUserId(user_id, user);
    const run = await relay.startRun({
      ...c.get('trace'),
      user,
      sessionId: new_session ? undefined : (session_id ?? sid),
      messages: [{ role: 'user', content }],
      model: models.find(unnamed.includes(name) ? undefined : name),
      params: {},
      idempotency: idempotencyOf(c, body),
      stopsPrevious: true,
    });
    const tail =
      encodeSse({ data: '[DONE]' }) + jsonFrame({ session_id: run.sessionId }) + encodeSse({ data: '[END]' });
    return streamRun(c, services, run, (events) => events.map((event) => frameOf(event, tail)).join(''));
  });
}

function frameOf(event: StreamEvent, tail: string): string {
  switch (event.type) {
    case 'text':
    case 'refusal':
      return jsonFrame({ content: event.text, create_at: Date.now() });
    case 'error': {
      const { code, providerCode, message } = event.error;
      return (
        encodeSse({ type: 'error', data: JSON.stringify({ error: { code: providerCode ?? code, message } }) }) + tail
      );
    }
    default:
      return event.type === 'finish' ? tail : '';
  }
}
