import { startNginx } from '../support/nginx.js';
import { freePort, serve } from '../support/processes.js';
import { callerOf, mockUpstream, SECRET, tokenFor } from '../support/relay.ts';

const HEARTBEAT_MS = 60;

/** What the model does for each question. Pauses are long enough for heartbeats. */
const REPLIES = {
  pause: {
    script: [{ waitMs: 4 * HEARTBEAT_MS }, { reasoning: 'hm' }, '你好', { waitMs: 4 * HEARTBEAT_MS }, ' world'],
  },
  cut: { script: ['half', 'lost'], fault: { kind: 'cut', afterEvents: 1 } },
  // A client that sees this token got it at once, since nothing follows to push it out of a buffer.
  stall: { script: ['first', 'never'], fault: { kind: 'stall', afterEvents: 1 } },
  tool: { script: ['Looking', { toolCall: { id: 't1', name: 'weather', arguments: '{"city":"北京"}' } }] },
  sunny: { script: ['It is', { waitMs: 400 }, ' sunny'] },
  refuse: { status: 400, body: { error: { message: 'too long' } } },
};

/** A relay process behind an nginx that compresses what it may. */
export async function startDoors() {
  const mock = await mockUpstream({ replies: ({ body }) => REPLIES[body.messages.at(-1).content] });
  const port = await freePort();
  await serve(
    { models: { main: { url: mock.url } }, limits: { heartbeatMs: HEARTBEAT_MS }, jwt: { secret: SECRET } },
    { port },
  );
  const token = await tokenFor('u');
  const headers = { authorization: `Bearer ${token}`, 'accept-encoding': 'gzip' };
  return { ...callerOf(await startNginx([port, port]), token), mock, token, headers };
}
