import { createReadStream } from 'node:fs';
import { type SplitCapture, splitCapture } from '../client/capture-head.ts';
import { readError } from '../core/files.ts';

/** Opens a file or standard input, and reads past any HTTP heads. */
export function openCapture(path: string | undefined): Promise<SplitCapture> {
  return splitCapture(chunksOf(path));
}

export async function* chunksOf(path: string | undefined): AsyncGenerator<Buffer, void> {
  try {
    yield* path === undefined || path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 256 * 1024 });
  } catch (error) {
    throw readError(path ?? 'standard input', error);
  }
}
