import { EventTooLargeError } from './limit.ts';

/** Takes each line as a range of `text`, so that it need copy only the part it wants. */
export interface LineSink {
  line(text: string, start: number, end: number): void;
  /** May take whole lines from `start` on by a faster way of its own. Returns where it stopped. */
  skim(text: string, start: number): number;
}

const LF = 0x0a;
const CR = 0x0d;
const BOM = 0xfeff;
const NONE = -1;
const UNKNOWN = -2;
const NO_BYTES = new Uint8Array(0);

/** A read is taken this much at a time, so that a line meets the size limit before it is decoded. */
export const SLAB: number = 16 * 1024;
const MIN_HELD_CAPACITY = 2048;

// Whole lines never end inside a character, so this needs no `stream` mode, which is slower.
const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

/** Cuts reads into lines at LF, CR or CRLF, wherever the reads happen to end. */
export class LineSplitter {
  readonly #sink: LineSink;
  readonly #limit: number;
  #heldBytes: Uint8Array = NO_BYTES;
  #heldLength = 0;
  #heldText = '';
  /** The BOM at the start of the stream, or the LF of a CRLF that two reads cut apart. */
  #ignoredFirst = BOM;

  constructor(sink: LineSink, limit: number) {
    this.#sink = sink;
    this.#limit = limit;
  }

  feed(chunk: Uint8Array | string): void {
    if (typeof chunk !== 'string') {
      if (chunk.length <= SLAB) this.#feedBytes(chunk);
      else
        for (let start = 0; start < chunk.length; start += SLAB) this.#feedBytes(chunk.subarray(start, start + SLAB));
      return;
    }
    this.#split(this.#takeHeldBytes());
    for (let start = 0; start < chunk.length; ) {
      let text = chunk.slice(start, start + SLAB);
      if (text.length === SLAB) text = text.slice(0, text.lastIndexOf('\n') + 1 || SLAB);
      start += text.length;
      this.#split(text);
    }
  }

  /** Takes the unfinished last line. */
  rest(): string {
    this.#split(this.#takeHeldBytes());
    const rest = this.#heldText;
    this.#heldText = '';
    return rest;
  }

  #feedBytes(bytes: Uint8Array): void {
    const length = bytes.length;
    let end = length;
    while (end > 0 && bytes[end - 1] !== LF && bytes[end - 1] !== CR) end--;
    let start = 0;
    if (end > 0 && this.#heldLength > 0) {
      start = endOfFirstLine(bytes, end);
      this.#hold(bytes.subarray(0, start));
      this.#split(this.#takeHeldBytes());
    }
    if (start < end) this.#split(utf8.decode(end - start === length ? bytes : bytes.subarray(start, end)));
    if (end === length) return;
    if (this.#heldLength + length - end > this.#limit) throw new EventTooLargeError(this.#limit);
    this.#hold(bytes.subarray(end));
  }

  /** Copies, because callers may reuse their buffer, and doubles, so that a long line costs linear time. */
  #hold(piece: Uint8Array): void {
    const length = this.#heldLength + piece.length;
    if (length > this.#heldBytes.length) {
      const grown = new Uint8Array(Math.max(2 * length, MIN_HELD_CAPACITY));
      grown.set(this.#heldBytes);
      this.#heldBytes = grown;
    }
    this.#heldBytes.set(piece, this.#heldLength);
    this.#heldLength = length;
  }

  #takeHeldBytes(): string {
    if (this.#heldLength === 0) return '';
    const text = utf8.decode(this.#heldBytes.subarray(0, this.#heldLength));
    this.#heldLength = 0;
    if (this.#heldBytes.length > 4 * MIN_HELD_CAPACITY) this.#heldBytes = NO_BYTES;
    return text;
  }

  #split(text: string): void {
    const length = text.length;
    if (length === 0) return;
    let start = 0;
    if (this.#ignoredFirst !== NONE) {
      if (text.charCodeAt(0) === this.#ignoredFirst) start = 1;
      this.#ignoredFirst = NONE;
    }

    let cr = UNKNOWN;
    let lf = UNKNOWN;
    while (start < length) {
      if (this.#heldText === '') start = this.#sink.skim(text, start);
      if (start === length) return;
      if (cr !== NONE && cr < start) cr = text.indexOf('\r', start);
      // Every other line is blank, and a comparison is cheaper than a search.
      if (lf !== NONE && lf < start) lf = text.charCodeAt(start) === LF ? start : text.indexOf('\n', start);
      const end = cr === NONE || (lf !== NONE && lf < cr) ? lf : cr;
      this.#checkSize((end === NONE ? length : end) - start);
      if (end === NONE) {
        this.#heldText += text.slice(start);
        return;
      }
      if (this.#heldText === '') {
        this.#sink.line(text, start, end);
      } else {
        const line = this.#heldText + text.slice(start, end);
        this.#heldText = '';
        this.#sink.line(line, 0, line.length);
      }
      start = end === cr && lf === cr + 1 ? end + 2 : end + 1;
      if (end === cr && end === length - 1) this.#ignoredFirst = LF;
    }
  }

  #checkSize(added: number): void {
    if (this.#heldText.length + added > this.#limit) throw new EventTooLargeError(this.#limit);
  }
}

/** Includes a blank line that follows, because the fast path matches a frame only in one piece. */
function endOfFirstLine(bytes: Uint8Array, end: number): number {
  const next = bytes.indexOf(LF) + 1;
  if (next === 0 || next >= end) return end;
  const blank = bytes[next] === CR && next + 1 < end ? next + 1 : next;
  return bytes[blank] === LF ? blank + 1 : next;
}
