import { TextBuffer } from '../core/text-buffer.ts';
import { EventTooLargeError } from './limit.ts';
import type { LineSink } from './lines.ts';

const COLON = 0x3a;
const SPACE = 0x20;

/**
 * Gathers lines into events: https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation
 * The protected steps are where a reader of non-standard streams departs from it.
 */
export abstract class FieldReader implements LineSink {
  /** The id as of the last blank line: what a reconnect must send. */
  lastEventId: string;
  protected type = '';
  /** The event's first line of data. */
  protected data: string | undefined = undefined;
  protected moreData: TextBuffer | undefined = undefined;
  protected readonly limit: number;
  protected id: string;
  #size = 0;

  constructor(limit: number, lastEventId: string) {
    this.limit = limit;
    this.lastEventId = lastEventId;
    this.id = lastEventId;
  }

  line(text: string, start: number, end: number): void {
    if (start === end) {
      this.dispatch();
    } else if (startsWithData(text, start)) {
      this.addData(valueAfter(text, start + 4, end));
    } else if (text.charCodeAt(start) === 0x65 && text.startsWith('event:', start)) {
      this.setType(valueAfter(text, start + 5, end));
    } else {
      const line = text.slice(start, end);
      const colon = line.indexOf(':');
      if (colon === -1) this.#field(line, '', line);
      else this.#field(line.slice(0, colon), valueAfter(line, colon, line.length), line);
    }
  }

  skim(_text: string, start: number): number {
    return start;
  }

  protected abstract event(type: string, data: string): void;
  protected abstract comment(text: string): void;
  protected abstract retry(ms: number): void;
  protected abstract unknownField(name: string, value: string, line: string): void;

  protected setType(type: string): void {
    this.type = type;
  }

  protected addData(value: string): void {
    if (this.data === undefined) {
      this.data = value;
      this.#size = value.length;
      return;
    }
    this.moreData ??= new TextBuffer();
    this.moreData.add(`\n${value}`);
    this.#size += value.length + 1;
    if (this.#size > this.limit) throw new EventTooLargeError(this.limit);
  }

  protected dispatch(): void {
    const { type, data, moreData } = this;
    this.lastEventId = this.id;
    this.type = '';
    this.data = this.moreData = undefined;
    if (data !== undefined) this.event(type || 'message', moreData === undefined ? data : data + moreData.toString());
  }

  #field(name: string, value: string, line: string): void {
    switch (name) {
      case 'event':
        this.setType(value);
        break;
      case 'id':
        if (!value.includes('\0')) this.id = value;
        break;
      case 'data':
        this.addData(value);
        break;
      case 'retry':
        if (/^\d+$/.test(value)) this.retry(Number(value));
        break;
      case '':
        this.comment(value);
        break;
      default:
        this.unknownField(name, value, line);
    }
  }
}

// Several times faster than `startsWith`, on nearly every line of a stream.
function startsWithData(text: string, start: number): boolean {
  return (
    text.charCodeAt(start) === 0x64 &&
    text.charCodeAt(start + 1) === 0x61 &&
    text.charCodeAt(start + 2) === 0x74 &&
    text.charCodeAt(start + 3) === 0x61 &&
    text.charCodeAt(start + 4) === COLON
  );
}

function valueAfter(text: string, colon: number, end: number): string {
  return text.slice(colon + 1 < end && text.charCodeAt(colon + 1) === SPACE ? colon + 2 : colon + 1, end);
}
