import type { Answer } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import { StreamError } from '../core/stream-error.ts';
import type { DecodeOptions, Decoder } from '../decode/decoder.ts';
import { splitCapture } from './capture-head.ts';
import { ResponseDecoder } from './response-decoder.ts';

export interface CaptureOptions extends DecodeOptions {
  /** `line` is the line of the capture that held the event, from 1. */
  onEvent?: (event: StreamEvent, line: number | undefined) => void;
  /** False leaves the text and the calls out of `answer`, so that memory stays flat. */
  keepsAnswer?: boolean;
}

export interface CaptureReport {
  dialect: Decoder['dialect'];
  /** From the last HTTP head, or 200 if there is none. */
  status: number;
  /** How much of the body was read. */
  bytes: number;
  /** Partial if there is an error. */
  answer: Answer;
  /** Its `line` counts from the top of the capture, heads included. */
  error: StreamError | undefined;
}

const LINE_FEED = 0x0a;
const GZIP_MAGIC = 0x1f;

/**
 * Decodes a saved stream, with or without the heads of `curl -i`. It asks for a chunk only when the events of the
 * one before have been given, and closes the source after the last event. It rejects only if the source does.
 */
export async function decodeCapture(
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  { onEvent, keepsAnswer = true, ...options }: CaptureOptions = {},
): Promise<CaptureReport> {
  const chunks = (async function* () {
    yield* source;
  })();
  try {
    const { head, headLines, body } = await splitCapture(chunks);
    const inCapture = (line: number | undefined): number | undefined => line && line + headLines;
    let error: StreamError | undefined;
    const take = (event: StreamEvent): void => {
      if (event.type !== 'error') {
        onEvent?.(event, inCapture(reader.decoder.line));
        return;
      }
      error = new StreamError({ ...event.error.toJSON(), line: inCapture(event.error.line) }, event.error.partial);
      onEvent?.({ type: 'error', error }, error.line);
    };
    const reader = new ResponseDecoder(options, take, { forgets: !keepsAnswer });
    reader.head(head);
    const bytes = await feed(reader, body);
    return { dialect: reader.decoder.dialect, status: head.status, bytes, answer: reader.decoder.answer(), error };
  } finally {
    await chunks.return();
  }
}

async function feed(reader: ResponseDecoder, body: AsyncIterable<Uint8Array>): Promise<number> {
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  let bytes = 0;
  for await (const chunk of body) {
    // Without this check, a capture saved as GBK would decode to garbled text and count as a success.
    if (accepts(utf8, chunk)) {
      reader.body(chunk);
    } else {
      reader.body(validLines(chunk));
      const isGzip = bytes === 0 && chunk[0] === GZIP_MAGIC;
      const fix = isGzip ? 'it is gzip, so decompress it' : 'convert it from UTF-16 or GBK';
      const line = (reader.decoder.line ?? 0) + 1;
      reader.decoder.fail({ code: 'malformed', message: `The capture is not UTF-8 text: ${fix}`, line });
    }
    bytes += chunk.length;
    if (reader.hasEnded) break;
  }
  reader.end();
  return bytes;
}

/** The chunk's lines before the first that is not UTF-8. */
function validLines(chunk: Uint8Array): Uint8Array {
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  // The chunk may begin inside a character.
  let start = chunk.findIndex((byte, at) => at === 3 || (byte & 0xc0) !== 0x80);
  let valid = 0;
  for (;;) {
    const end = chunk.indexOf(LINE_FEED, valid) + 1;
    if (end === 0 || !accepts(utf8, chunk.subarray(start, end))) return chunk.subarray(0, valid);
    start = valid = end;
  }
}

function accepts(utf8: TextDecoder, bytes: Uint8Array): boolean {
  try {
    utf8.decode(bytes, { stream: true });
    return true;
  } catch {
    return false;
  }
}
