import { parseJson } from '../core/json.ts';
import { FieldReader } from '../sse/fields.ts';
import { LineSplitter } from '../sse/lines.ts';
import { BareJsonScanner } from './bare-json.ts';
import { isKeepAlive, isKeepAliveData } from './keep-alive.ts';

/** The event type of JSON that came with no SSE framing. No `event:` line can produce it. */
export const BARE = '';

export interface PayloadSink {
  /** Reads whole frames from `start` by a faster way, reporting each to `passFrame`. Returns where it stopped. */
  skim(text: string, start: number): number;
  payload(data: string, eventType: string): void;
  /** Takes the line only if it is one whole JSON object, which spares NDJSON a scan. */
  tryLine(line: string): boolean;
  /** A line that is neither SSE nor JSON. */
  stray(line: string): void;
}

const OPEN_BRACE = 0x7b;
const JSON_START = /^\s*(?:\{\s*(?:["}]|$)|\[\s*(?:\{|$))/;
const FIELD_START = /^\s*(?:data|event):/;

/** Finds the payloads in what real servers send and people save: SSE, with or without its blank lines, and bare JSON. */
export class Framing extends FieldReader {
  readonly lines: LineSplitter;
  /** Where the payload being read began, or else the last line read. */
  lineNumber = 0;
  /** The payload being read ran into the end of the body. */
  isAtEnd = false;
  readonly #sink: PayloadSink;
  readonly #holdsJson: boolean;
  readonly #bare: BareJsonScanner;
  #linesRead = 0;
  #payloadLine = 0;
  #typeBeforeData = '';
  #lastData = '';

  constructor(sink: PayloadSink, limit: number, holdsJson: boolean) {
    super(limit, '');
    this.#sink = sink;
    this.#holdsJson = holdsJson;
    this.lines = new LineSplitter(this, limit);
    this.#bare = new BareJsonScanner(limit, (text) => this.event(BARE, text));
  }

  override line(text: string, start: number, end: number): void {
    this.lineNumber = ++this.#linesRead;
    if (this.#bare.isOpen) {
      const line = text.slice(start, end);
      if (!FIELD_START.test(line)) {
        this.#bare.line(line);
        return;
      }
      this.#bare.abandon();
    }
    if (start < end && text.charCodeAt(start) === OPEN_BRACE) this.#otherLine(text.slice(start, end));
    else super.line(text, start, end);
  }

  override skim(text: string, start: number): number {
    if (this.data !== undefined || this.#bare.isOpen) return start;
    const end = this.#sink.skim(text, start);
    this.lineNumber = this.#linesRead;
    return end;
  }

  /** Whether the lines read so far allow the next frame this type. */
  mayBe(eventType: string): boolean {
    return this.type === '' || this.type === eventType;
  }

  /** Steps over a frame that was skimmed, unless the lines before it gave it another type. */
  passFrame(eventType: string, hasEventLine: boolean, id: string | undefined): boolean {
    if (eventType === BARE) {
      this.lineNumber = ++this.#linesRead;
      return true;
    }
    if (!hasEventLine && (this.type || 'message') !== eventType) return false;
    this.#linesRead += (hasEventLine ? 3 : 2) + (id === undefined ? 0 : 1);
    this.lineNumber = this.#linesRead - 1;
    this.type = '';
    if (id !== undefined) this.id = id;
    this.lastEventId = this.id;
    return true;
  }

  settle(): void {
    // Only single-line data is tried, so that a multi-line event is not parsed again after each of its lines.
    if (this.type !== '' && this.moreData === undefined && this.#endsPayload() && parseJson(this.#lastData))
      this.dispatch();
  }

  /** Reads what is left, and tells whether the body stopped between payloads. */
  end(): boolean {
    const rest = this.lines.rest();
    this.isAtEnd = true;
    if (rest !== '') this.line(rest, 0, rest.length);
    // A field after an event's data is the end of that event, not the start of the next.
    const endsEvent = this.#endsPayload() && !rest.startsWith('d');
    this.dispatch();
    const isInsideField =
      rest !== '' &&
      ('data: '.startsWith(rest) || 'id:'.startsWith(rest.slice(0, 3)) || 'event:'.startsWith(rest.slice(0, 6)));
    return !this.#bare.isOpen && !(this.#holdsJson && isInsideField && !endsEvent);
  }

  protected override setType(type: string): void {
    if (this.#typeBeforeData !== '' && this.#endsPayload()) this.dispatch();
    this.type = type.trim();
  }

  protected override addData(value: string): void {
    // In JSON only a comma or a closing bracket can follow a closing bracket. Anything else is the next payload.
    if (this.#endsPayload() && !/^\s*[,\]}]/.test(value)) {
      if (value.trim() === '') return;
      const nextType = this.type === this.#typeBeforeData ? '' : this.type;
      this.type = this.#typeBeforeData;
      this.dispatch();
      this.type = nextType;
    }
    if (this.data === undefined) {
      this.#payloadLine = this.#linesRead;
      this.#typeBeforeData = this.type;
    }
    this.#lastData = value;
    super.addData(value);
  }

  protected override dispatch(): void {
    // Doubled line ends put a blank line between an event's name and its data.
    if (this.data !== undefined || !this.#holdsJson) super.dispatch();
  }

  protected event(type: string, data: string): void {
    this.lineNumber = this.#payloadLine;
    this.#sink.payload(data, type);
    this.lineNumber = this.#linesRead;
  }

  protected comment(): void {
    // A keep-alive.
  }

  protected retry(): void {
    // Reconnecting is the caller's business.
  }

  protected unknownField(name: string, value: string, line: string): void {
    if (name === 'error') {
      this.dispatch();
      this.#payloadLine = this.#linesRead;
      this.event('error', value);
    } else if (FIELD_START.test(line)) {
      const unindented = line.trimStart();
      super.line(unindented, 0, unindented.length);
    } else if (line.trim() === '') {
      this.dispatch();
    } else {
      this.#otherLine(line);
    }
  }

  #otherLine(line: string): void {
    // Pending data goes out first, unless this line is an unknown field in the middle of its event.
    if (this.#endsPayload() || line.startsWith('{')) this.dispatch();
    if (this.data === undefined) this.#payloadLine = this.#linesRead;
    if (line.endsWith('}') && line.startsWith('{') && this.#sink.tryLine(line)) return;
    if (JSON_START.test(line)) this.#bare.line(line);
    else this.#sink.stray(line);
  }

  #endsPayload(): boolean {
    if (this.data === undefined || !this.#holdsJson) return false;
    const last = this.#lastData.trimEnd();
    if (last.endsWith('}') || last.endsWith(']')) return true;
    // A keep-alive takes one line, whatever it holds.
    return !/^\s*\{/.test(this.data) && (isKeepAlive(this.#typeBeforeData) || isKeepAliveData(this.data));
  }
}
