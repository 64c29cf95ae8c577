import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createSseParser, readStream } from '../../src/index.ts';
import { bytesOf, decodeChunks, respond, seededRandom, splittings } from '../support/streams.ts';

const CORPUS = new URL('../../../shared/corpus/', import.meta.url);
const isAbsent = !existsSync(CORPUS);
if (isAbsent) console.warn('Skipped the third-party corpus: ../shared/corpus is absent.');

const read = (path) => readFileSync(new URL(path, CORPUS));
const json = (path) => (isAbsent ? [] : JSON.parse(read(path).toString()));
const CACHED = /"(?:cached_tokens|cache_read_input_tokens|prompt_cache_hit_tokens|cachedContentTokenCount)": ?(\d+)/g;
const REASONING = /"(?:reasoning_tokens|thinking_tokens|thoughtsTokenCount)": ?(\d+)/g;
const fromBase64 = (text) => Buffer.from(text, 'base64');
const recordings = (isAbsent ? [] : readdirSync(new URL('recordings', CORPUS), { recursive: true }))
  .filter((path) => /\.(?:sse|ndjson)$/.test(path))
  .sort();

describe.skipIf(isAbsent)('web-platform-tests', () => {
  test.each(json('wpt-cases.json'))('$name', ({ input, inputBase64, events, retry, reconnectLastEventId }) => {
    for (const chunks of splittings(inputBase64 ? fromBase64(inputBase64) : bytesOf(input))) {
      const seen = { events: [], retry: undefined };
      const parser = createSseParser({
        onEvent: (event) => seen.events.push(event),
        onRetry: (ms) => (seen.retry = ms),
      });
      for (const chunk of chunks) parser.feed(chunk);
      expect(seen).toEqual({ events, retry });
      if (reconnectLastEventId !== undefined) expect(parser.lastEventId).toBe(reconnectLastEventId);
    }
  });
});

describe.skipIf(isAbsent)('recordings', () => {
  test.each(recordings)('%s', (path) => {
    const bytes = read(`recordings/${path}`);
    const { extra, ...expected } = json(`recordings/${path.replace(/\.\w+$/, '.expected.json')}`);
    const reported = [CACHED, REASONING].map((pattern) => {
      const last = [...bytes.toString().matchAll(pattern)].at(-1);
      return last && Number(last[1]);
    });
    for (const chunks of splittings(bytes, bytes.length)) {
      const { text, reasoning, refusal, toolCalls, rawFinishReason, usage, error } = decodeChunks(chunks, {
        thinkTags: false,
      });
      const calls = toolCalls.map((call, at) => ({
        ...call,
        id: expected.toolCalls[at]?.id === null ? null : call.id,
      }));
      const got = {
        text,
        reasoning,
        toolCalls: calls,
        finishReason: rawFinishReason,
        usage: usage && { inputTokens: usage.inputTokens, outputTokens: usage.outputTokens },
        error: error?.message ?? null,
      };
      expect(got).toEqual(expected);
      expect([usage?.cachedTokens, usage?.reasoningTokens]).toEqual(reported);
      expect(refusal).toBe(extra?.refusal ?? '');
    }
    const { openingTag = true, ...parts } = extra?.thinkSplit ?? { text: expected.text };
    expect(decodeChunks([bytes], { thinkTags: openingTag || 'open' })).toMatchObject(parts);
  });

  // Gemini has no ending of its own where every chunk carries a finish reason.
  test.each(recordings.filter((path) => !/^gemini.vertex-(?:cjk|bare)/.test(path)))('%s, cut short', (path) => {
    const bytes = read(`recordings/${path}`);
    const whole = decodeChunks([bytes]);
    const random = seededRandom(bytes.length);
    for (let round = 0; round < 25; round++) {
      const at = random(bytes.length);
      const { error, text, toolCalls } = decodeChunks([bytes.subarray(0, round % 2 ? at : bytes.indexOf(10, at) + 1)]);
      if (error) expect(whole.text.slice(0, text.length)).toBe(text);
      else expect([text, toolCalls.length]).toEqual([whole.text, whole.toolCalls.length]);
    }
  });
});

describe.skipIf(isAbsent)('faults', () => {
  const CODES = { truncated: 'truncated', 'connection reset': 'truncated', 'idle timeout': 'timeout' };

  test.each(json('faults.json'))('$id', async ({ dialect, http, chunks, end, options, expected }) => {
    for (const chosen of dialect === 'sse-text' ? [dialect] : [dialect, 'auto']) {
      const reads = chunks.map((chunk) => (chunk.base64 ? fromBase64(chunk.base64) : chunk));
      const response = respond(reads, { end, status: http.status, headers: { 'content-type': http.contentType } });
      const stream = readStream(response, { ...options, dialect: chosen, idleTimeoutMs: 200 });
      const [answer, error] = await stream.answer().then(
        (whole) => [whole],
        (failure) => [failure.partial, failure],
      );
      const { error: description, finishReason, ...fields } = expected;
      const toolCalls = fields.toolCalls.map((call) => ({ ...call, id: call.id ?? expect.stringMatching(/^call_/) }));
      expect(answer).toMatchObject({ ...fields, toolCalls, rawFinishReason: finishReason });
      if (description in CODES) expect(error.code).toBe(CODES[description]);
      else expect(error?.message ?? null).toBe(description);
    }
  });
});
