import { DIALECTS } from '../decode/registry.ts';
import type { AnswerStream } from './answer-stream.ts';
import type { ByteSource } from './body-feed.ts';
import type { ReadOptions } from './exchange-decoder.ts';
import { type FetchStreamOptions, openRequest, openSource } from './open-stream.ts';

export type { FetchStreamOptions } from './open-stream.ts';

/** Reads an answer from a response or from its bytes. Leaving a `for await` early closes the source. */
export function readStream(source: ByteSource | Promise<ByteSource>, options: ReadOptions = {}): AnswerStream {
  return openSource(source, options, DIALECTS);
}

/** Sends a request at once and reads its answer. It never sends it twice. */
export function fetchStream(url: string | URL, options: FetchStreamOptions = {}): AnswerStream {
  return openRequest(url, options, DIALECTS);
}
