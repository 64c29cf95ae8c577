import { type AnswerStream, EventQueue } from './answer-stream.ts';
import { BodyFeed, type ByteSource } from './body-feed.ts';
import { prepareRequest, type RequestOptions } from './request.ts';
import type { ReadOptions } from './response-decoder.ts';
import { secretsOf } from './secrets.ts';

export interface FetchStreamOptions extends ReadOptions, RequestOptions {}

/** Reads an answer from a response or from its bytes. Leaving a `for await` early closes the source. */
export function readStream(source: ByteSource | Promise<ByteSource>, options: ReadOptions = {}): AnswerStream {
  return new EventQueue((sink) => {
    const feed = new BodyFeed(sink, options);
    return source instanceof Promise ? feed.await(() => source) : feed.read(source);
  });
}

/** Sends a request at once and reads its answer. It never sends it twice. */
export function fetchStream(url: string | URL, options: FetchStreamOptions = {}): AnswerStream {
  const request = prepareRequest(url, options);
  return new EventQueue((sink) =>
    new BodyFeed(sink, options, { secrets: secretsOf(url, request.headers) }).request(request.send),
  );
}
