import { describe, expect, test } from 'vitest';
import { RelayClient } from '../../src/index.ts';
import { collect, failureOf, frame, respond, sleep } from '../support/streams.ts';

const event = (id, fields) => `id: ${id}\n${frame(fields)}`;
const START = event(1, { type: 'start', runId: 'r', sessionId: 's', model: 'm' });
const text = (id, piece) => event(id, { type: 'text', text: piece });
const finish = (id) => event(id, { type: 'finish', finishReason: 'stop', rawFinishReason: 'stop' });

/** A client whose requests get these replies in turn. */
function clientOf(replies, options = {}) {
  const requests = [];
  const fetch = async (url, { method, headers }) => {
    requests.push({
      line: `${method} ${url}`,
      key: headers.get('idempotency-key'),
      auth: headers.get('authorization'),
    });
    const reply = replies.shift();
    if (reply instanceof Error) throw reply;
    return reply;
  };
  return { requests, client: new RelayClient({ baseUrl: '/ai/', fetch, idleTimeoutMs: 100, ...options }) };
}

describe('RelayClient', () => {
  test('resumes by cursor through a reset, a cut, a 502 and silence', async () => {
    const { client, requests } = clientOf([
      respond([START, text(2, 'a'), text(3, 'b').slice(0, -9)], { end: 'reset' }),
      respond([text(3, 'b'), text(4, 'c').slice(0, -9)]),
      respond([], { status: 502 }),
      respond([text(4, 'c')], { end: 'hang' }),
      respond([finish(5)]),
    ]);
    const states = [];
    const run = client.ask('q', { onConnection: (state) => states.push(state[0]) });
    expect((await collect(run)).map(({ type, text }) => text ?? type)).toEqual(['start', 'a', 'b', 'c', 'finish']);
    expect(await run.answer()).toMatchObject({ text: 'abc', sessionId: 's' });
    const resumes = [2, 3, 3, 4].map((after) => `GET /ai/v1/runs/r/events?after=${after}`);
    expect([requests.map(({ line }) => line), states.join('')]).toEqual([['POST /ai/v1/runs', ...resumes], 'crcrrcrc']);
  });

  test('repeats a POST only under the same key', async () => {
    const { client, requests } = clientOf([
      new TypeError('fetch failed'),
      respond([], { status: 503 }),
      respond([START, finish(2)]),
    ]);
    await client.ask('q').answer();
    expect(requests).toEqual(Array(3).fill({ line: 'POST /ai/v1/runs', key: requests[0].key, auth: null }));
    expect(requests[0].key).not.toBeNull();
  });

  test("takes the run's own error for the end, though it is retryable", async () => {
    const failure = event(3, {
      type: 'error',
      error: { code: 'truncated', message: 'cut', retryable: true },
      rawFinishReason: null,
    });
    const { client, requests } = clientOf([respond([START, text(2, 'a'), failure])]);
    expect(await failureOf(client.ask('q').answer())).toMatchObject({
      code: 'truncated',
      partial: { text: 'a', sessionId: 's' },
    });
    expect(requests).toHaveLength(1);
  });

  test('refreshes a refused token once', async () => {
    const refused = () => respond([], { status: 401 });
    const token = ({ refresh }) => (refresh ? 'new' : 'old');
    const { client, requests } = clientOf([refused(), respond([START]), refused(), refused()], { token });
    expect((await failureOf(client.ask('q').answer())).code).toBe('unauthorized');
    expect(requests.map(({ auth }) => auth)).toEqual(['Bearer old', 'Bearer new', 'Bearer old', 'Bearer new']);
  });

  test('gives up after retryForMs, with what it had', async () => {
    const { client } = clientOf([respond([START, text(2, 'a')]), ...Array(9).fill(new TypeError('down'))], {
      retryForMs: 200,
    });
    expect(await failureOf(client.ask('q').answer())).toMatchObject({ code: 'network', partial: { text: 'a' } });
  });

  test('sends nothing more once it is aborted', async () => {
    const { client, requests } = clientOf([new TypeError('down')]);
    const controller = new AbortController();
    const run = client.ask('q', { signal: controller.signal, onConnection: () => controller.abort() });
    expect([(await failureOf(run.answer())).code, (await failureOf(run.started)).code]).toEqual(['aborted', 'aborted']);
    await sleep(150);
    expect(requests).toHaveLength(1);
  });

  test('can stop a run whose stream was closed before the relay had named it', async () => {
    const named = respond([], { headers: { 'x-run-id': 'r', 'x-session-id': 's' } });
    const { client, requests } = clientOf([new Promise(() => {}), named, Response.json({ status: 'cancelled' })]);
    const run = client.ask('q');
    run.close();
    expect(await run.stop()).toEqual({ status: 'cancelled' });
    expect(requests[1]).toEqual(requests[0]);
  });

  test('can stop a run that nobody has read yet', async () => {
    const headers = { 'x-run-id': 'r', 'x-session-id': 's' };
    const { client, requests } = clientOf([
      respond([], { headers }),
      respond([], { status: 502 }),
      Response.json({ status: 'cancelled' }),
    ]);
    expect(await client.ask('q').stop()).toEqual({ status: 'cancelled' });
    expect(requests.at(-1).line).toBe('POST /ai/v1/runs/r/cancel');
  });
});
