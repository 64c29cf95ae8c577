import { expect, test } from 'vitest';
import { UiChunks } from '../../src/doors/ai-sdk/renderer.ts';
import { resumingFetch, StreamError } from '../../src/index.ts';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, listen, startRelay } from '../support/relay.ts';

cleanUpAfterEach();

const POST = {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ id: 'chat', message: { role: 'user', parts: [{ type: 'text', text: 'q' }] } }),
};
const CUT_OFF = new UiChunks({ runId: 'run', opening: [], after: 0 }).cutOff(
  new StreamError({ code: 'truncated', message: 'Shutting down' }),
);
const HEAD = { 'x-run-id': 'run', 'x-session-id': 'a:b' };

/** A server that gives each request to the next handler. */
async function scripted(...handlers) {
  const requests = [];
  const url = await listen((request, response) =>
    handlers[Math.min(requests.push(request), handlers.length) - 1](response),
  );
  return { api: `${url}/api/chat?app=1`, requests };
}
const sends = (text) => (response) => response.writeHead(200, HEAD).end(text);
const stalls = (text) => (response) => response.writeHead(200, HEAD).write(text);
const refuses = (status) => (response) => response.writeHead(status).end('No');

test('a question whose response is lost is asked once, and its answer arrives whole though every connection breaks', async () => {
  const { url, mock } = await startRelay({ script: ['一', '二', '三'] });
  let count = 0;
  const breaking = async (...request) => {
    const response = await fetch(...request);
    const text = await response.text();
    if (count++ === 0) throw new TypeError('fetch failed');
    return new Response(text.slice(0, text.indexOf('\n\n') + 9), response);
  };
  const text = await (await resumingFetch({ fetch: breaking })(`${url}/api/chat`, POST)).text();
  expect(text).toBe(await (await fetch(`${url}/api/chat/chat/stream`)).text());
  expect([text.includes('"finish"'), count > 6, mock.requests.length]).toEqual([true, true, 1]);
});

test.each([
  ['falls silent', stalls('data: 1\n\ndata: ha')],
  ['is cut off by a relay that shuts down', stalls(`data: 1\n\n${CUT_OFF}`)],
])('reads on, past a 502, when a connection %s', async (_, first) => {
  const { api, requests } = await scripted(first, refuses(502), sends('data: 2\n\ndata: [DONE]\n\n'));
  const response = await resumingFetch({ idleTimeoutMs: 500 })(api, { ...POST, headers: { authorization: 'mine' } });
  expect(await response.text()).toBe('data: 1\n\ndata: 2\n\ndata: [DONE]\n\n');
  expect(requests[2]).toMatchObject({
    url: '/api/chat/a%3Ab/stream?app=1&run_id=run&of=post&after=1',
    headers: { authorization: 'mine' },
  });
});

test('passes a refusal on at once', async () => {
  const { api, requests } = await scripted(refuses(429));
  expect([(await resumingFetch()(api, POST)).status, requests.length]).toEqual([429, 1]);
});

test.each([
  [refuses(410), 'No'],
  [sends(''), 'network connection'],
])('fails when the rest cannot be had (%#)', async (then, message) => {
  const { api } = await scripted(sends('data: 1\n\n'), then);
  await expect((await resumingFetch({ retryForMs: 100 })(api, POST)).text()).rejects.toThrow(message);
});

test.each(['aborts', 'cancels'])('closes its connection when the caller %s', async (how) => {
  const { api, requests } = await scripted(stalls('data: 1\n\n'));
  const abort = new AbortController();
  const reader = (await resumingFetch()(api, { ...POST, signal: abort.signal })).body.getReader();
  await reader.read();
  if (how === 'cancels') await reader.cancel();
  else {
    abort.abort();
    await expect(reader.read()).rejects.toMatchObject({ name: 'AbortError' });
  }
  await until(() => requests[0].socket.destroyed, 'the socket to close');
  expect(requests).toHaveLength(1);
});
