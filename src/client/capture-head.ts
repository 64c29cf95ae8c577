import type { ResponseHead } from './http-failure.ts';

export interface SplitCapture {
  /** The last response head that `curl -i` put on top, or a plain 200. */
  head: ResponseHead;
  /** The lines that the heads took. */
  headLines: number;
  body: AsyncIterable<Uint8Array>;
}

interface Heads {
  status: number;
  headers: Map<string, string>;
  lines: number;
  length: number;
  /** What follows may still turn out to be part of a head. */
  mayGoOn: boolean;
}

const MAX_HEAD_LENGTH = 256 * 1024;
// A status line, then headers with the same line ending, which may be doubled. Where blank lines were stripped,
// only its name tells a header from the first field of the stream.
const HEAD =
  /(?:\xef\xbb\xbf)?\s*HTTP\/[\d.]+ (\d{3})[^\r\n]*((?:\r*\n){1,2})(?:(?!(?:data|event|id|retry|error):)[\w-]+:[^\r\n]*\2)*(?:\r*\n)?/gy;
const HEADER = /^([\w-]+): *(.*?) *$/gm;

/** Reads past any HTTP heads, holding back no more than it must to tell them from the body. */
export async function splitCapture(chunks: AsyncGenerator<Uint8Array, void>): Promise<SplitCapture> {
  // One character for each byte, so that a length in the text is an offset in the bytes.
  const latin1 = new TextDecoder('latin1');
  const held: Uint8Array[] = [];
  let text = '';
  let heads = readHeads(text);
  while (heads.mayGoOn && text.length < MAX_HEAD_LENGTH) {
    const { done, value } = await chunks.next();
    if (done) break;
    held.push(value);
    text += latin1.decode(value.subarray(0, MAX_HEAD_LENGTH));
    heads = readHeads(text);
  }

  const { status, headers, lines, length } = heads;
  async function* body(): AsyncGenerator<Uint8Array, void> {
    let toSkip = length;
    for (const chunk of held) {
      if (toSkip < chunk.length) yield chunk.subarray(Math.max(toSkip, 0));
      toSkip -= chunk.length;
    }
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
  // The end of the text may be only the start of a BOM.
  const rest = text.slice(heads.length).replace(/^(?:\xef\xbb\xbf|\xef\xbb?$)?\s*/, '');
  heads.mayGoOn = !rest.includes('\n') && (heads.length > 0 || 'HTTP/'.startsWith(rest.slice(0, 5)));
  return heads;
}
