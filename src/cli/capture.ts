import { createReadStream } from 'node:fs';
import type { ResponseHead } from '../client/http-failure.ts';
import { readError } from '../input/files.ts';

export interface Capture {
  /** The last response head that `curl -i` put on top, or a plain 200. */
  head: ResponseHead;
  /** The lines that the heads took. */
  headLines: number;
  body: AsyncIterable<Buffer>;
}

const MAX_HEAD_LENGTH = 256 * 1024;
// A status line, then headers with the same line ending, which may be doubled. Where blank lines were stripped,
// only its name tells a header from the first field of the stream.
const HEAD =
  /(?:\xef\xbb\xbf)?\s*HTTP\/[\d.]+ (\d{3})[^\r\n]*((?:\r*\n){1,2})(?:(?!(?:data|event|id|retry|error):)[\w-]+:[^\r\n]*\2)*(?:\r*\n)?/gy;
const HEADER = /^([\w-]+): *(.*?) *$/gm;

interface Heads {
  status: number;
  headers: Map<string, string>;
  lines: number;
  length: number;
  /** What follows may still turn out to be part of a head. */
  mayGoOn: boolean;
}

/** Opens a file or standard input, and reads past any HTTP heads. */
export async function openCapture(path: string | undefined): Promise<Capture> {
  const chunks = chunksOf(path);
  let held = '';
  let heads = readHeads(held);
  while (heads.mayGoOn && held.length < MAX_HEAD_LENGTH) {
    const { done, value } = await chunks.next();
    if (done) break;
    held += value.toString('latin1');
    heads = readHeads(held);
  }

  const { status, headers, lines, length } = heads;
  async function* body(): AsyncGenerator<Buffer, void> {
    yield Buffer.from(held.slice(length), 'latin1');
    yield* chunks;
  }
  return { head: { status, header: (name) => headers.get(name) }, headLines: lines, body: body() };
}

/** There may be several: a proxy's, a `100 Continue`, a redirect's. */
function readHeads(text: string): Heads {
  const heads: Heads = { status: 200, headers: new Map(), lines: 0, length: 0, mayGoOn: true };
  for (const [head, status] of text.matchAll(HEAD)) {
    heads.status = Number(status);
    heads.headers = new Map([...head.matchAll(HEADER)].map(([, name = '', value = '']) => [name.toLowerCase(), value]));
    heads.lines += head.split('\n').length - 1;
    heads.length += head.length;
  }
  const rest = text.slice(heads.length).replace(/^(?:\xef\xbb\xbf)?\s*/, '');
  heads.mayGoOn = !rest.includes('\n') && (heads.length > 0 || 'HTTP/'.startsWith(rest.slice(0, 5)));
  return heads;
}

async function* chunksOf(path: string | undefined): AsyncGenerator<Buffer, void> {
  try {
    yield* path === undefined || path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 256 * 1024 });
  } catch (error) {
    throw readError(path ?? 'standard input', error);
  }
}
