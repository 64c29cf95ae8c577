import { isObject, isPresent, type JsonObject, parseJson } from '../core/json.ts';
import type { Failure } from '../core/stream-error.ts';
import { describeFields } from './diagnosis.ts';
import type { DialectReader, Marker } from './dialect.ts';
import type { Emitter } from './emitter.ts';
import type { FastPath } from './fast-path/fast-path.ts';
import { BARE } from './framing.ts';
import { isKeepAlive } from './keep-alive.ts';
import { findError, isSuccessfulReply } from './provider-error.ts';
import { DIALECTS, type JsonDialectName } from './registry.ts';

/** Payloads that may come before the first one that shows the dialect. */
const MAX_UNRECOGNISED = 64;
const NAMES = Object.keys(DIALECTS) as JsonDialectName[];

export interface InterpreterOptions {
  /** The server is known to have no ending but a clean close, whatever its dialect has elsewhere. */
  endsByClosing?: boolean;
  /** Takes the errors that payloads report, which then do not end the stream. */
  onReported?: (failure: Failure) => void;
}

/** Takes a stream's JSON payloads to its dialect, which it chooses or confirms from the first of them. */
export class Interpreter {
  dialect: JsonDialectName | undefined = undefined;
  readonly #out: Emitter;
  readonly #wanted: JsonDialectName | 'auto';
  readonly #fastPath: FastPath | undefined;
  readonly #options: InterpreterOptions;
  #reader: DialectReader | undefined = undefined;
  #hasPayloads = false;
  #unrecognised = 0;
  #isLoneReply = false;
  #firstUnrecognised = '';

  constructor(
    out: Emitter,
    wanted: JsonDialectName | 'auto',
    fastPath: FastPath | undefined,
    options: InterpreterOptions,
  ) {
    this.#options = options;
    this.#out = out;
    this.#wanted = wanted;
    this.#fastPath = fastPath;
  }

  /** Returns false, having done nothing, if the text is not a JSON object. */
  read(text: string, eventType: string): boolean {
    // Skipping what cannot be an object spares `[DONE]` the cost of an exception.
    const payload = text[0] === '[' ? undefined : parseJson(text);
    if (!isObject(payload)) return false;
    const out = this.#out;
    const isFirst = !this.#hasPayloads;
    this.#hasPayloads = true;
    const failure = findError(payload, eventType);
    if (failure && this.#options.onReported) {
      this.#options.onReported(failure);
      return true;
    }
    out.doom = failure ?? out.doom;
    this.#isLoneReply = isFirst && eventType === BARE && !failure && isSuccessfulReply(payload);

    if ('data' in payload && isObject(payload.data) && isPresent(payload.data.choices) && isSuccessfulReply(payload)) {
      this.#readPayload(payload.data, eventType);
    } else if (this.#isLoneReply && !isPresent(payload.choices) && !this.#recognise(payload, eventType)) {
      if (typeof payload.data === 'string') out.text(payload.data);
      else out.extra('data', payload.data ?? payload);
    } else {
      const { pieces } = out;
      this.#readPayload(payload, eventType);
      // A shape never holds an error, so the fast path need not look for one.
      if (out.pieces > pieces && this.dialect && !failure && !this.#isLoneReply) {
        this.#fastPath?.observe(DIALECTS[this.dialect], text, eventType, payload);
      }
    }
    if (failure) out.fail(failure);
    return true;
  }

  marker(marker: Marker): void {
    if (this.#reader?.marker) this.#reader.marker(marker);
    else if (this.#reader) this.close(`The stream sent ${marker} before the end of its answer`);
    // Only the `content` dialect goes on after `[DONE]`, with a session id that shows the dialect.
    else if (marker === '[END]' || this.#unrecognised > 0) this.close(`The stream sent ${marker} and no answer`);
  }

  /** Ends the stream at a clean end of its body. */
  close(ifIncomplete: string): void {
    if (this.#isLoneReply || (this.#reader && (this.#options.endsByClosing || this.#reader.isComplete?.())))
      this.#out.finish();
    else if (this.#reader === undefined && this.#unrecognised > 0) this.#refuseUnrecognised();
    else this.#out.fail({ code: 'truncated', message: ifIncomplete });
  }

  #readPayload(payload: JsonObject, eventType: string): void {
    this.#reader ??= this.#choose(payload, eventType);
    this.#reader?.read(payload, eventType);
  }

  #recognise(payload: JsonObject, eventType: string): JsonDialectName | undefined {
    if (this.#wanted !== 'auto' && DIALECTS[this.#wanted].recognises(payload, eventType)) return this.#wanted;
    return NAMES.find((name) => DIALECTS[name].recognises(payload, eventType));
  }

  #choose(payload: JsonObject, eventType: string): DialectReader | undefined {
    const isAsked = this.#wanted === 'content' && payload.content !== undefined;
    const name = isAsked ? 'content' : this.#recognise(payload, eventType);
    if (name === undefined) {
      if (this.#out.doom === undefined) this.#skip(payload, eventType);
      return undefined;
    }
    if (this.#wanted !== 'auto' && name !== this.#wanted && !this.#isLoneReply) {
      const message = `The stream is in the dialect "${name}", not "${this.#wanted}"`;
      this.#out.fail(this.#out.doom ?? { code: 'malformed', message });
      return undefined;
    }
    this.dialect = name;
    return DIALECTS[name].open(this.#out);
  }

  #skip(payload: JsonObject, eventType: string): void {
    if (isKeepAlive(eventType, payload)) return;
    this.#firstUnrecognised ||= describeFields(payload);
    this.#out.unknown(eventType, payload);
    if (++this.#unrecognised === MAX_UNRECOGNISED) this.#refuseUnrecognised();
  }

  #refuseUnrecognised(): void {
    const dialect = this.#wanted === 'auto' ? 'any known dialect' : `the dialect "${this.#wanted}"`;
    const message = `No payload is in ${dialect}: the first has ${this.#firstUnrecognised}`;
    this.#out.fail({ code: 'malformed', message });
  }
}
