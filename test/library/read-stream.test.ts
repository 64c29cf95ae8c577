import { afterEach, describe, expect, test, vi } from 'vitest';
import { fetchStream, readStream } from '../../src/index.ts';
import { bytesOf, collect, failureOf, frame, respond, STOP, says, sleep } from '../support/streams.ts';

afterEach(() => vi.useRealTimers());

describe('readStream', () => {
  const chunks = [says('a'), says('b'), STOP];

  test.each([
    ['a Response', () => respond(chunks)],
    ['a promise of one', async () => respond(chunks)],
    ['a ReadableStream', () => respond(chunks).body],
    [
      'an async iterable',
      async function* () {
        yield* chunks.map(bytesOf);
      },
    ],
    ['a string', () => chunks.join('')],
  ])('reads %s, with or without iterating', async (_, source) => {
    const stream = readStream(source());
    expect((await collect(stream)).map(({ type }) => type)).toEqual(['text', 'text', 'finish']);
    expect((await stream.answer()).text).toBe('ab');
    expect((await readStream(source()).answer()).text).toBe('ab');
  });

  test('loses no event when the answer is asked for first, or next is called ahead', async () => {
    const stream = readStream(respond(chunks));
    await stream.answer();
    expect(await collect(stream)).toHaveLength(3);
    const iterator = readStream(respond(chunks))[Symbol.asyncIterator]();
    const steps = await Promise.all([1, 2, 3, 4].map(() => iterator.next()));
    expect(steps.map(({ value }) => value?.text ?? value?.type)).toEqual(['a', 'b', 'finish', undefined]);
  });

  test('reads only as far as asked, and closes the source when the loop is left', async () => {
    const response = respond(chunks);
    const stream = readStream(response);
    for await (const _ of stream) break;
    expect(response.state).toEqual({ reads: 1, isCancelled: true });
    expect(await failureOf(stream.answer())).toMatchObject({ code: 'aborted', partial: { text: 'a' } });
  });

  test('finishes at [DONE] although the connection stays open', async () => {
    const response = respond(chunks, { end: 'hang' });
    await readStream(response).answer();
    expect(response.state.isCancelled).toBe(true);
  });

  test('yields what came before a reset, and then throws', async () => {
    const seen = [];
    const read = async () => {
      for await (const { text } of readStream(respond([says('a')], { end: 'reset' }))) seen.push(text);
    };
    expect(await failureOf(read())).toMatchObject({ code: 'truncated', partial: { text: 'a' } });
    expect(seen).toEqual(['a']);
  });

  test('refuses what is not a source', async () => {
    expect(() => readStream({})).toThrow('Expected a Response');
    expect((await failureOf(readStream([{ choices: [] }]).answer())).message).toContain('bytes');
  });
});

describe('HTTP errors', () => {
  test.each([
    [401, '{"error":{"message":"bad key"}}', { code: 'unauthorized', message: 'bad key', retryable: false }],
    [
      429,
      '{"detail":"服务器繁忙"}',
      { code: 'rate_limited', message: '服务器繁忙', retryAfterMs: 2000, retryable: true },
    ],
    [503, '', { code: 'provider', message: 'HTTP 503', retryable: true }],
    [502, '<html>Bad gateway</html>', { code: 'provider', message: 'HTTP 502' }],
    [404, 'no such model\n', { message: 'HTTP 404: no such model', retryable: false }],
    [400, frame({ error: { message: 'too long', code: 'context' } }), { message: 'too long', providerCode: 'context' }],
    [422, '{"detail":[{"msg":"Field required","input":"the prompt"}]}', { message: 'Field required' }],
  ])('%d with %j', async (status, body, expected) => {
    const response = respond([body], { status, headers: { 'retry-after': '2', 'x-request-id': 'r1' } });
    expect(await failureOf(readStream(response).answer())).toMatchObject({ ...expected, status, requestId: 'r1' });
  });

  test('stops reading an endless error body', async () => {
    const response = respond(Array(1000).fill('x'.repeat(1024)), { status: 500 });
    expect((await failureOf(readStream(response).answer())).status).toBe(500);
    expect(response.state.reads).toBeLessThan(70);
  });
});

describe('timeouts', () => {
  test('60 s of silence is a 504', async () => {
    vi.useFakeTimers();
    const response = respond([says('a')], { end: 'hang' });
    const failure = failureOf(readStream(response).answer());
    await vi.advanceTimersByTimeAsync(59_999);
    expect(response.state.isCancelled).toBe(false);
    await vi.advanceTimersByTimeAsync(1);
    expect(await failure).toMatchObject({ code: 'timeout', status: 504, partial: { text: 'a' } });
    expect(response.state.isCancelled).toBe(true);
  });

  test('keep-alives hold a stream for 10 minutes and no longer', async () => {
    vi.useFakeTimers();
    let beats = 0;
    async function* heartbeat() {
      for (; ; beats++) yield await sleep(45_000).then(() => ': alive\n');
    }
    const failure = failureOf(readStream(heartbeat()).answer());
    await vi.advanceTimersByTimeAsync(600_000);
    expect([(await failure).message, beats]).toEqual(['The server sent only keep-alives for 600 s', 13]);
  });

  test('a slow consumer is not a silent server', async () => {
    vi.useFakeTimers();
    const stream = readStream(respond([says('a'), STOP]));
    for await (const _ of stream) await vi.advanceTimersByTimeAsync(700_000);
    expect((await stream.answer()).text).toBe('a');
  });

  test('covers the wait for the headers', async () => {
    const fetch = () => new Promise(() => {});
    expect((await failureOf(fetchStream('http://model.invalid', { fetch, idleTimeoutMs: 5 }).answer())).code).toBe(
      'timeout',
    );
  });
});

describe('abort', () => {
  test('1,000 streams share one listener, and leave no listener or timer', async () => {
    vi.useFakeTimers();
    const controller = new AbortController();
    const { signal } = controller;
    const [added, removed] = ['addEventListener', 'removeEventListener'].map((name) => vi.spyOn(signal, name));
    const responses = Array.from({ length: 1000 }, (_, at) =>
      respond([says('a'), at % 2 ? STOP : ''], { end: 'hang' }),
    );
    const outcomes = responses.map((response) =>
      readStream(response, { signal })
        .answer()
        .catch(({ code }) => code),
    );
    await outcomes.at(-1);
    controller.abort();
    expect((await Promise.all(outcomes)).filter((outcome) => outcome === 'aborted')).toHaveLength(500);
    expect([added.mock.calls.length, removed.mock.calls.length, vi.getTimerCount()]).toEqual([1, 1, 0]);
    expect(responses.every(({ state }) => state.isCancelled)).toBe(true);
  });

  test('a signal that is already aborted closes a response that comes later', async () => {
    const [signal, response] = [AbortSignal.abort(), respond([STOP])];
    for (const pending of [Promise.reject(signal.reason), Promise.resolve(response)]) {
      expect((await failureOf(readStream(pending, { signal }).answer())).code).toBe('aborted');
    }
    expect(response.state.isCancelled).toBe(true);
  });

  test('a signal that is already aborted sends nothing', async () => {
    const fetch = vi.fn();
    const error = await failureOf(
      fetchStream('http://model.invalid', { fetch, signal: AbortSignal.abort('why') }).answer(),
    );
    expect([error.code, error.cause, fetch.mock.calls.length]).toEqual(['aborted', 'why', 0]);
  });
});

describe('fetchStream', () => {
  const KEY = 'sk-very-secret-key';

  test('posts an object as JSON', async () => {
    const fetch = vi.fn(async () => respond([says('a'), STOP]));
    await fetchStream('http://model.invalid', { fetch, body: { stream: true } }).answer();
    const { method, body, headers } = fetch.mock.calls[0][1];
    expect([method, body, headers.get('content-type')]).toEqual(['POST', '{"stream":true}', 'application/json']);
  });

  test('names why it could not connect', async () => {
    const fetch = () => Promise.reject(new TypeError('fetch failed', { cause: { code: 'ECONNREFUSED' } }));
    const error = await failureOf(fetchStream('http://model.invalid', { fetch }).answer());
    expect(error).toMatchObject({ code: 'network', message: 'Could not reach the server (ECONNREFUSED)' });
  });

  test('keeps the key out of errors', async () => {
    const fetch = async () => respond([JSON.stringify({ error: `Wrong key ${KEY}` })], { status: 401 });
    for (const [url, headers] of [
      ['http://model.invalid', { authorization: `Bearer ${KEY}` }],
      [`http://model.invalid?key=${KEY}`, {}],
    ]) {
      expect((await failureOf(fetchStream(url, { fetch, headers }).answer())).message).toBe('Wrong key [redacted]');
    }
    expect(() => fetchStream('http://model.invalid', { headers: { authorization: `a\n${KEY}` } })).toThrow(
      /^A request header/,
    );
  });
});
