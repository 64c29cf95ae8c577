import { asObject, hasTooManyParts, parseJson, TOO_MANY_PARTS } from '../core/json.ts';
import { hidesPayload, identifyBody, NOT_A_STREAM } from './diagnosis.ts';
import type { Emitter } from './emitter.ts';
import type { FastPath } from './fast-path/fast-path.ts';
import { BARE, Framing, type PayloadSink } from './framing.ts';
import type { Interpreter } from './interpreter.ts';
import { isKeepAlive, isKeepAliveData } from './keep-alive.ts';
import { describeError, findError } from './provider-error.ts';

/** Reads a whole body, however it is framed. */
export interface BodyReader {
  readonly line: number | undefined;
  readonly lastEventId: string;
  feed(chunk: Uint8Array | string): void;
  settle?(): void;
  end(): void;
}

const CUT_EVENT = 'The stream ended in the middle of an event';

/** The `text` dialect. */
export class UnframedBody implements BodyReader {
  readonly line = undefined;
  readonly lastEventId = '';
  readonly #out: Emitter;
  readonly #utf8 = new TextDecoder();

  constructor(out: Emitter) {
    this.#out = out;
  }

  feed(chunk: Uint8Array | string): void {
    this.#out.text(typeof chunk === 'string' ? chunk : this.#utf8.decode(chunk, { stream: true }));
  }

  end(): void {
    finishText(this.#out, this.#utf8);
  }
}

export interface FramedBodyOptions {
  maxEventSize: number;
  base64: boolean;
  /** Without one, each `data` is a piece of text. */
  interpreter: Interpreter | undefined;
  fastPath: FastPath | undefined;
}

/** Every other dialect: sorts payloads into JSON, text, end markers, keep-alives and errors. */
export class FramedBody implements BodyReader, PayloadSink {
  readonly #out: Emitter;
  readonly #framing: Framing;
  readonly #interpreter: Interpreter | undefined;
  /** One for the stream, because a character may span two pieces of base64. */
  readonly #base64Text: TextDecoder | undefined;
  readonly #fastPath: FastPath | undefined;
  #hasPayloads = false;
  #diagnosis: string | undefined = undefined;

  constructor(out: Emitter, { maxEventSize, base64, interpreter, fastPath }: FramedBodyOptions) {
    this.#out = out;
    this.#interpreter = interpreter;
    this.#base64Text = base64 ? new TextDecoder() : undefined;
    this.#fastPath = fastPath;
    this.#framing = new Framing(this, maxEventSize, interpreter !== undefined);
  }

  get line(): number | undefined {
    return this.#framing.lineNumber || undefined;
  }

  get lastEventId(): string {
    return this.#framing.lastEventId;
  }

  feed(chunk: Uint8Array | string): void {
    this.#framing.lines.feed(chunk);
  }

  settle(): void {
    this.#framing.settle();
  }

  end(): void {
    const out = this.#out;
    if (!this.#framing.end()) out.fail({ code: 'truncated', message: CUT_EVENT });
    else if (!this.#hasPayloads && this.#diagnosis) out.fail({ code: 'malformed', message: this.#diagnosis });
    else if (this.#interpreter === undefined) finishText(out, this.#base64Text);
    else this.#interpreter.close(`The stream ended ${this.#hasPayloads ? 'before its answer did' : 'with no data'}`);
  }

  payload(wireData: string, eventType: string): void {
    if (this.#out.hasEnded) return;
    this.#hasPayloads = true;
    const data = this.#base64Text === undefined ? wireData : this.#fromBase64(wireData, eventType, this.#base64Text);
    if (data === undefined) return;
    if (this.#interpreter === undefined) {
      this.#readText(data, eventType);
      return;
    }
    if (!this.#interpreter.read(data, eventType)) this.#readOther(this.#interpreter, data.trim(), eventType);
  }

  skim(text: string, start: number): number {
    return this.#fastPath === undefined ? start : this.#fastPath.skim(text, start, this.#framing);
  }

  tryLine(line: string): boolean {
    const isRead = this.#out.hasEnded || this.#interpreter?.read(line, BARE) === true;
    this.#hasPayloads ||= isRead;
    return isRead;
  }

  stray(line: string): void {
    const identified = this.#hasPayloads ? undefined : identifyBody(line);
    if (identified) {
      this.#out.fail({ code: 'malformed', message: identified });
    } else if (hidesPayload(line, this.#hasPayloads)) {
      this.#out.fail({ code: 'malformed', message: 'A line holds JSON but does not start with "data:"' });
    }
    this.#diagnosis = NOT_A_STREAM;
  }

  #readText(data: string, eventType: string): void {
    if (eventType === 'error') {
      this.#out.fail(describeError(parseJson(data) ?? data));
    } else if (eventType === BARE) {
      const failure = findError(asObject(parseJson(data)), eventType);
      this.#out.fail(failure ?? { code: 'malformed', message: 'The body holds JSON where "data:" lines belong' });
    } else if (!isKeepAlive(eventType)) {
      this.#out.text(data);
    }
  }

  #readOther(interpreter: Interpreter, data: string, eventType: string): void {
    const out = this.#out;
    if (data === '[DONE]' || data === '[END]') {
      interpreter.marker(data);
    } else if (hasTooManyParts(data)) {
      out.fail({ code: 'too_large', message: `A payload holds ${TOO_MANY_PARTS}` });
    } else if (this.#framing.isAtEnd && /^[{[]/.test(data) && parseJson(data) === undefined) {
      out.fail({ code: 'truncated', message: CUT_EVENT });
    } else if (eventType === 'error') {
      out.fail(describeError(parseJson(data) ?? data));
    } else if (isKeepAliveData(data) || (isKeepAlive(eventType) && !data.startsWith('{'))) {
      return;
    } else if (data.startsWith('{')) {
      out.fail({ code: 'malformed', message: 'A payload is not valid JSON' });
    } else if (eventType !== 'message') {
      out.extra(eventType, data);
    } else {
      const hint = interpreter.dialect ? '' : ': use the dialect "sse-text" for plain text, or the option base64';
      out.fail({ code: 'malformed', message: `A payload is not a JSON object${hint}` });
    }
  }

  #fromBase64(data: string, eventType: string, utf8: TextDecoder): string | undefined {
    // Servers that encode their data still send markers and errors in the clear.
    if (eventType === BARE || /^[{[]/.test(data)) return data;
    try {
      return utf8.decode(
        Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0)),
        { stream: true },
      );
    } catch {
      if (eventType === 'error') return data;
      if (this.#framing.isAtEnd) this.#out.fail({ code: 'truncated', message: CUT_EVENT });
      else this.#out.fail({ code: 'malformed', message: 'A payload is not valid base64' });
      return undefined;
    }
  }
}

function finishText(out: Emitter, utf8: TextDecoder | undefined): void {
  if (utf8?.decode()) out.fail({ code: 'truncated', message: 'The stream ended in the middle of a character' });
  else out.finish();
}
