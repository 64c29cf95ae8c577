import { expect, test } from 'vitest';
import { until } from '../support/processes.js';
import {
  errorOf,
  numbered,
  readDroppingEachEvent,
  readEvents,
  readUpTo,
  STALL,
  startRelay,
  textOf,
} from '../support/relay.ts';
import { collect, failureOf, sleep } from '../support/streams.ts';

/** A run's life over HTTP, on any store. */
export function testRuns(newLocation) {
  const start = async (mock, options = {}) => startRelay(mock, { store: await newLocation(), ...options });

  test('streams, stores and reports an answer', async () => {
    const call = { id: 't1', name: 'f', arguments: '{}' };
    const { post, client, finished, mock } = await start({ script: [{ reasoning: 'hm' }, 'Hi', { toolCall: call }] });
    const response = await post({ input: 'q', session_id: 's', seed: 7 }, { trace_id: 'trace-1' });
    const events = await readEvents(response);
    const { runId } = events[0];
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      connection: 'keep-alive',
      'x-accel-buffering': 'no',
      'x-request-id': expect.any(String),
      'x-run-id': runId,
      'x-session-id': 's',
    });
    const pieces = events.filter(({ type }) => type === 'tool-delta');
    expect(pieces.map((piece) => piece.arguments).join('')).toBe(call.arguments);
    const types = ['start', 'reasoning', 'text', ...pieces.map(() => 'tool-delta'), 'tool-call', 'finish'];
    expect(events.map(({ type }) => type)).toEqual(types);
    const answer = { text: 'Hi', reasoning: 'hm', toolCalls: [call], usage: { outputTokens: 3 }, sessionId: 's' };
    expect(await client.run(runId)).toMatchObject({
      id: runId,
      session_id: 's',
      status: 'completed',
      answer,
      error: null,
    });
    expect(finished).toMatchObject([{ id: runId, userId: 'local', status: 'completed', answer, traceId: 'trace-1' }]);
    expect(mock.requests).toMatchObject([
      {
        path: '/v1/chat/completions',
        headers: { trace_id: 'trace-1' },
        body: { model: 'main', seed: 7, stream: true },
      },
    ]);
  });

  test('resumes at every event boundary, with one upstream request', async () => {
    const relay = await start({ script: numbered(60), intervalMs: 20, splitBytes: 50 });
    const events = await readDroppingEachEvent(relay, { input: 'q' });
    expect(events.map(({ id }) => id)).toEqual(Array.from({ length: 62 }, (_, at) => `${at + 1}`));
    expect([textOf(events), relay.mock.requests.length]).toEqual([numbered(60).join(''), 1]);
  });

  test('answers each cursor rightly', async () => {
    const { client, events, send } = await start({ replies: [{ script: ['a', 'b'] }, STALL] });
    const run = client.ask('q');
    await run.answer();
    const { runId } = await run.started;
    expect(
      textOf(
        await readEvents(await send('GET', `/v1/runs/${runId}/events?after=1`, undefined, { 'last-event-id': '2' })),
      ),
    ).toBe('b');
    expect(textOf(await readEvents(await send('GET', `/v1/runs/${runId}/events?after=1`)))).toBe('ab');
    expect((await events(runId, '4')).status).toBe(204);
    expect(await collect(client.attach(runId, { after: 4 }))).toMatchObject([{ type: 'finish' }]);
    expect(await errorOf(events(runId, 'x'))).toMatchObject({ status: 400, field: 'Last-Event-ID' });
    expect(await errorOf(events(runId, '5'))).toMatchObject({ status: 400, code: 'bad_cursor' });
    const running = await readUpTo(client.ask('q'), 'two');
    expect((await errorOf(events(running.runId, '4'))).code).toBe('bad_cursor');
    for (const id of ['absent', '%00']) expect((await events(id)).status).toBe(404);
  });

  test('keeps NUL, lone surrogates and what looks like framing', async () => {
    const pieces = ['\0', '\udf0a', '\r\n\r\ndata: [DONE]\n\n', '\t\u2028%', '\ud83c'];
    const text = pieces.join('');
    const { client } = await start({ script: pieces });
    const run = client.ask(text, { sessionId: 's' });
    expect((await run.answer()).text).toBe(text);
    expect((await client.attach((await run.started).runId).answer()).text).toBe(text);
    expect((await client.history('s')).messages.map(({ content }) => content)).toEqual([text, text]);
  });

  test('gives a long answer whole to a reader that starts late, and to one that is slow', async () => {
    const script = Array.from({ length: 3000 }, (_, at) => `${at} ${'x'.repeat(2000)}`);
    const { post, events, finished } = await start({ script });
    const slow = await post({ input: 'q' });
    await until(() => finished[0], 'the run to end though nobody reads');
    for (const response of [slow, await events(finished[0].id)]) {
      expect(textOf(await readEvents(response)) === script.join('')).toBe(true);
    }
  });

  test('Stop closes the upstream and keeps the partial answer', async () => {
    const { client, mock, finished } = await start({
      replies: [STALL, { fault: { kind: 'stall' } }, { script: 'next' }],
    });
    const run = client.ask('q', { sessionId: 's' });
    const { runId } = await readUpTo(run, 'two');
    expect(await client.run(runId)).toMatchObject({ status: 'running', answer: { text: 'one two ' } });
    expect(await run.stop()).toMatchObject({
      status: 'cancelled',
      answer: { text: 'one two ' },
      error: { code: 'aborted' },
    });
    expect(await failureOf(run.answer())).toMatchObject({ code: 'aborted', partial: { text: 'one two ' } });

    const silent = client.ask('q', { sessionId: 's' });
    await until(() => mock.requests[1], 'the second request');
    await client.stop(runId);
    expect((await client.run((await silent.started).runId)).status).toBe('running');
    expect((await silent.stop()).status).toBe('cancelled');
    expect(await Promise.all(mock.requests.map(({ closed }) => closed))).toEqual(['disconnected', 'disconnected']);
    expect(finished.map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
  });

  test('an Idempotency-Key attaches the same body, and refuses another', async () => {
    const { post, mock } = await start({ script: ['a', 'b'], intervalMs: 20 });
    const key = { 'idempotency-key': 'k' };
    const bodies = [
      { input: 'q', seed: 1 },
      { seed: 1, input: 'q' },
      { input: 'q', seed: 1 },
    ];
    const [first, ...others] = await Promise.all(bodies.map(async (body) => readEvents(await post(body, key))));
    expect(others).toEqual([first, first]);
    expect(textOf(await readEvents(await post(bodies[0], { ...key, 'last-event-id': '2' })))).toBe('b');
    expect((await post({ input: 'other' }, key)).status).toBe(422);
    expect(mock.requests).toHaveLength(1);
  });

  test('refuses a busy session, and runs and readers past their limits', async () => {
    const { client, post, events } = await start(STALL, { limits: { maxRuns: 1, maxReadersPerRun: 1 } });
    const run = client.ask('q', { sessionId: 's' });
    const { runId } = await run.started;
    expect(await errorOf(post({ input: 'q', session_id: 's' }))).toMatchObject({ status: 409, run_id: runId });
    expect(await failureOf(client.ask('q').answer())).toMatchObject({ code: 'rate_limited', retryAfterMs: 1000 });
    expect(await errorOf(events(runId))).toMatchObject({ status: 429, code: 'too_many_readers' });
    await run.stop();
    expect((await post({ input: 'q' })).status).toBe(200);
  });

  test.each([
    ['size', { maxAnswerBytes: 6 }, 'too_large', 'one '],
    ['time', { maxRunMs: 400 }, 'timeout', 'one two '],
  ])('fails a run past its %s', async (_, limits, code, text) => {
    const { client, mock } = await start(STALL, { limits });
    expect(await failureOf(client.ask('q').answer())).toMatchObject({ code, partial: { text } });
    expect(await mock.requests[0].closed).toBe('disconnected');
  });

  test('expires a log and keeps its answer', async () => {
    const { client, events } = await start({ script: 'kept' }, { limits: { logRetentionMs: 100 } });
    const run = client.ask('q');
    await run.answer();
    const { runId } = await run.started;
    await until(async () => (await events(runId)).status === 410, 'the log to expire');
    expect((await client.run(runId)).answer.text).toBe('kept');
  });

  test('drains on close: finishes what it can, and interrupts the rest at the deadline', async () => {
    const replies = [STALL, { script: ['a', { waitMs: 200 }, 'b'] }];
    const { client, relay, send, post, finished } = await start({ replies }, { limits: { drainMs: 800 } });
    const stuck = client.ask('q');
    await readUpTo(stuck, 'two');
    const quick = client.ask('q');
    await readUpTo(quick, 'a');
    const closed = relay.close();
    expect([(await send('GET', '/readyz')).status, (await send('GET', '/healthz')).status]).toEqual([503, 200]);
    expect((await post({ input: 'q' })).status).toBe(503);
    expect((await quick.answer()).text).toBe('ab');
    expect(await failureOf(stuck.answer())).toMatchObject({ code: 'interrupted', partial: { text: 'one two ' } });
    await closed;
    expect(finished.map(({ status }) => status)).toEqual(['completed', 'interrupted']);
  });

  test('a second instance on the store follows, stops and outlasts the first', async () => {
    const store = await newLocation();
    const owner = await startRelay(
      { ...STALL, script: numbered(40), intervalMs: 30, fault: { kind: 'stall', afterEvents: 40 } },
      { store },
    );
    const other = await startRelay(owner.mock, { store });
    const { runId } = await owner.client.ask('q').started;
    await sleep(100);
    const following = other.client.attach(runId);
    await readUpTo(following, '39词');
    expect((await other.client.stop(runId)).status).toBe('cancelled');
    expect((await failureOf(following.answer())).partial.text).toBe(numbered(40).join(''));
    expect([owner.finished.length, other.finished.length]).toEqual([1, 0]);
  });
}
