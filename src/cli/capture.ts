import { createReadStream } from 'node:fs';
import type { ResponseHead } from '../client/http-failure.ts';
import { readError } from './files.ts';

export interface Capture {
  /** The last response head that `curl -i` put on top, or a plain 200. */
  head: ResponseHead;
  /** The lines that the heads took. */
  headLines: number;
  body: AsyncIterable<Buffer>;
}

const MAX_HEAD_LENGTH = 256 * 1024;
const STATUS_LINE = /^(?:\xef\xbb\xbf)?\s*HTTP\/[\d.]+ (\d{3})/;
// A capture whose blank lines were stripped has none after its head either.
const HEADER_LINE = /^(?!(?:data|event|id|retry|error):)([\w-]+): *(.*?)\s*$/;

/** Opens a file or standard input, and reads past any HTTP heads. */
export async function openCapture(path: string | undefined): Promise<Capture> {
  const chunks = chunksOf(path);
  let headers = new Map<string, string>();
  let status: number | undefined;
  let headLines = 0;
  let held = '';
  reading: while (held.length < MAX_HEAD_LENGTH) {
    const { done, value } = await chunks.next();
    if (done) break;
    held += value.toString('latin1');
    for (let end = held.indexOf('\n'); end !== -1; end = held.indexOf('\n')) {
      const line = held.slice(0, end);
      const statusLine = STATUS_LINE.exec(line);
      const header = status === undefined ? null : HEADER_LINE.exec(line);
      if (statusLine) [status, headers] = [Number(statusLine[1]), new Map()];
      else if (header) headers.set((header[1] as string).toLowerCase(), header[2] as string);
      else if (status === undefined || line.trim() !== '') break reading;
      held = held.slice(end + 1);
      headLines++;
    }
    // Text with no line break yet must not wait here, if it cannot be a head.
    if (status === undefined && held.length >= 8 && !held.includes('HTTP/')) break;
  }

  async function* body(): AsyncGenerator<Buffer, void> {
    yield Buffer.from(held, 'latin1');
    yield* chunks;
  }
  return { head: { status: status ?? 200, header: (name) => headers.get(name) }, headLines, body: body() };
}

async function* chunksOf(path: string | undefined): AsyncGenerator<Buffer, void> {
  try {
    yield* path === undefined || path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 256 * 1024 });
  } catch (error) {
    throw readError(path ?? 'standard input', error);
  }
}
