import { createDecoder, StreamError } from '../../src/index.ts';
import { seededRandom } from './random.js';

export { seededRandom };

export const bytesOf = (text) => new TextEncoder().encode(text);

/** One SSE frame. An object is sent as JSON. */
export function frame(data, type?) {
  return `${type ? `event: ${type}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
}

export const typed = (payload) => frame(payload, payload.type);
export const chat = (delta, choice = {}, rest = {}) =>
  frame({ id: 'c', choices: [{ index: 0, delta, finish_reason: null, ...choice }], ...rest });
export const DONE = frame('[DONE]');
export const STOP = chat({}, { finish_reason: 'stop' }) + DONE;
export const says = (...pieces) => pieces.map((content) => chat({ content })).join('');

export function split(bytes, sizeOfNext) {
  const chunks = [];
  for (let start = 0; start < bytes.length; start += chunks.at(-1).length) {
    chunks.push(bytes.subarray(start, start + sizeOfNext()));
  }
  return chunks;
}

/** The same bytes whole, one at a time, and cut at seeded places. */
export function splittings(bytes, seed = 1) {
  const random = seededRandom(seed);
  return [[bytes], split(bytes, () => 1), split(bytes, () => 1 + random(40)), split(bytes, () => 1 + random(3000))];
}

export function decodeChunks(chunks, options = {}) {
  const events = [];
  const decoder = createDecoder({ ...options, onEvent: (event) => events.push(event) });
  for (const chunk of chunks) decoder.feed(chunk);
  decoder.end();
  const extras = events.filter(({ type }) => type === 'extra').map(({ name, value }) => [name, value]);
  return { ...decoder.answer(), events, extras, error: events.at(-1).error, dialect: decoder.dialect };
}

/** Events as plain data, without the random part of made-up call ids. */
export function comparable(events) {
  const plain = events.map(({ error, ...rest }) => (error ? [error, error.line, error.partial] : rest));
  return JSON.stringify(plain).replace(/call_[a-z0-9]+_(\d+)/g, 'call_$1');
}

/** Decodes a body, and throws unless every way of splitting it gives the same events. */
export function decode(body, options = {}) {
  const bytes = typeof body === 'string' ? bytesOf(body) : body;
  const [whole, ...others] = splittings(bytes).map((chunks) => decodeChunks(chunks, options));
  for (const other of options.dialect === 'text' ? [] : others) {
    if (comparable(other.events) !== comparable(whole.events)) {
      throw new Error(`The split changed the events:\n${comparable(whole.events)}\n${comparable(other.events)}`);
    }
  }
  return whole;
}

/** A response whose body ends as told. `state` shows what its reader did. */
export function respond(chunks, { end = 'close', ...init } = {}) {
  const state = { reads: 0, isCancelled: false };
  const body = new ReadableStream(
    {
      pull(controller) {
        const chunk = chunks[state.reads++];
        if (chunk !== undefined) controller.enqueue(typeof chunk === 'string' ? bytesOf(chunk) : chunk);
        else if (end === 'close') controller.close();
        else if (end === 'reset') controller.error(new TypeError('terminated'));
        else return new Promise(() => {});
      },
      cancel() {
        state.isCancelled = true;
      },
    },
    { highWaterMark: 0 },
  );
  return Object.assign(new Response(body, { headers: { 'content-type': 'text/event-stream' }, ...init }), { state });
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** The `StreamError` that a promise must reject with. */
export async function failureOf(promise) {
  const outcome = await promise.catch((error) => error);
  if (!(outcome instanceof StreamError)) throw new Error(`Expected a StreamError, got ${JSON.stringify(outcome)}`);
  return outcome;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
