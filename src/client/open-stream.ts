import type { Dialect } from '../decode/dialect.ts';
import { type AnswerStream, EventQueue } from './answer-stream.ts';
import { BodyFeed, type ByteSource } from './body-feed.ts';
import type { ReadOptions } from './exchange-decoder.ts';
import { prepareRequest, type RequestOptions } from './request.ts';
import { secretsOf } from './secrets.ts';

export interface FetchStreamOptions extends ReadOptions, RequestOptions {}

/** `readStream`, with the given dialects built in. */
export function openSource(
  source: ByteSource | Promise<ByteSource>,
  options: ReadOptions,
  dialects: readonly Dialect[],
): AnswerStream {
  return new EventQueue((sink) => {
    const feed = new BodyFeed(sink, options, { dialects });
    return source instanceof Promise ? feed.await(() => source) : feed.read(source);
  });
}

/** `fetchStream`, with the given dialects built in. */
export function openRequest(
  url: string | URL,
  options: FetchStreamOptions,
  dialects: readonly Dialect[],
): AnswerStream {
  const request = prepareRequest(url, options);
  return new EventQueue((sink) =>
    new BodyFeed(sink, options, { dialects, secrets: secretsOf(url, request.headers) }).request(request.send),
  );
}
