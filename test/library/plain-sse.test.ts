import { describe, expect, test, vi } from 'vitest';
import { fetchSse, readStream, sseResponse } from '../../src/index.ts';
import { collect, failureOf, respond, STOP, says, sleep } from '../support/streams.ts';

describe('fetchSse', () => {
  /** Answers each request with the next reply, and notes the id that it was sent. */
  function serve(...replies) {
    const ids = [];
    const fetch = async (_, { headers }) => {
      const reply = replies[ids.push(headers.get('last-event-id')) - 1] ?? new Response(null, { status: 204 });
      if (reply instanceof Error) throw reply;
      return reply;
    };
    return {
      ids,
      read: (options = {}) => collect(fetchSse('http://events.invalid', { fetch, retryMs: 1, ...options })),
    };
  }

  test('a GET resumes from the last whole event through resets and 502s, until a 204', async () => {
    const { ids, read } = serve(
      respond(['id: 1\ndata: a\n\nid: 2\ndata: lo'], { end: 'reset' }),
      respond([], { status: 502 }),
      new TypeError('fetch failed'),
      respond(['data: b\n\nid: é\n\n']),
    );
    expect((await read()).map(({ data, lastEventId }) => data + lastEventId)).toEqual(['a1', 'b1']);
    expect(ids).toEqual([null, '1', '1', '1', '\xc3\xa9']);
  });

  test('waits as long as the server says', async () => {
    const { ids, read } = serve(respond(['retry: 60000\n']));
    expect((await failureOf(read({ signal: AbortSignal.timeout(50) }))).code).toBe('aborted');
    expect(ids).toHaveLength(1);
  });

  test('repeats a POST only when asked to', async () => {
    const broken = () => respond(['data: a\n\n'], { end: 'reset' });
    const once = serve(broken());
    expect((await failureOf(once.read({ body: {} }))).code).toBe('truncated');
    const closed = serve(respond(['data: a\n\n']));
    expect(await closed.read({ method: 'post' })).toHaveLength(1);
    const again = serve(broken());
    await again.read({ body: {}, reconnect: true });
    expect([once, closed, again].map(({ ids }) => ids.length)).toEqual([1, 1, 2]);
  });

  test.each([
    ['a first request that fails', () => [new TypeError('fetch failed')], 'network'],
    ['a refusal', () => [respond([]), respond([], { status: 401 })], 'unauthorized'],
    ['another content type', () => [respond([], { headers: { 'content-type': 'text/html' } })], 'malformed'],
    ['too many failures', () => [respond([]), ...Array(3).fill(new TypeError('down'))], 'network'],
    ['an endless line', () => [respond(['x'.repeat(200)])], 'too_large'],
  ])('gives up on %s', async (_, replies, code) => {
    expect((await failureOf(serve(...replies()).read({ maxRetries: 2, maxEventSize: 100 }))).code).toBe(code);
  });

  test('reconnects after silence, and closes when the loop is left', async () => {
    const [silent, talking] = [respond([], { end: 'hang' }), respond(['data: a\n\n'], { end: 'hang' })];
    const replies = [silent, talking];
    const options = { fetch: async () => replies.shift(), retryMs: 1, idleTimeoutMs: 20 };
    for await (const _ of fetchSse('http://events.invalid', options)) break;
    expect([silent.state.isCancelled, talking.state.isCancelled]).toEqual([true, true]);
  });
});

describe('sseResponse', () => {
  test('has the stream headers unless they are overridden, and runs its task at the end', async () => {
    const onDone = vi.fn();
    const response = sseResponse([{ type: 't', data: 'a\nb' }, '[DONE]'], {
      status: 201,
      headers: { 'cache-control': 'no-store' },
      onDone,
    });
    const headers = ['content-type', 'cache-control', 'x-accel-buffering'].map((name) => response.headers.get(name));
    expect([response.status, ...headers]).toEqual([201, 'text/event-stream', 'no-store', 'no']);
    expect(await response.text()).toBe('event: t\ndata: a\ndata: b\n\ndata: [DONE]\n\n');
    await sleep(0);
    expect(onDone.mock.calls).toEqual([[{ status: 'completed' }]]);
  });

  test('produces only what is read, and stops the producer on a disconnect', async () => {
    const log = [];
    async function* count(signal) {
      try {
        for (;;) yield `${log.push('made')}`;
      } finally {
        log.push(`aborted: ${signal.aborted}`);
      }
    }
    const reader = sseResponse(count, { onDone: ({ status }) => log.push(status) }).body.getReader();
    await reader.read();
    await sleep(10);
    await reader.cancel();
    await sleep(0);
    expect(log.sort()).toEqual(['aborted: true', 'cancelled', 'made']);
  });

  test('breaks the body when the producer throws', async () => {
    const error = new Error('boom');
    const onDone = vi.fn();
    async function* failing() {
      yield 'a';
      throw error;
    }
    await expect(sseResponse(failing(), { onDone }).text()).rejects.toThrow();
    await sleep(0);
    expect(onDone.mock.calls).toEqual([[{ status: 'failed', error }]]);
  });

  test('passes an answer on, and its failure too', async () => {
    const relay = (...chunks) => readStream(sseResponse(readStream(respond(chunks)))).answer();
    expect(await relay(says('a'), STOP)).toMatchObject({ text: 'a', finishReason: 'stop' });
    expect(await failureOf(relay(says('a')))).toMatchObject({ code: 'truncated', partial: { text: 'a' } });
  });
});
