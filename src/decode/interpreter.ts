import { isObject, isPresent, type JsonObject, parseJson } from '../core/json.ts';
import type { Failure } from '../core/stream-error.ts';
import { describeFields } from './diagnosis.ts';
import type { Dialect, DialectReader, Marker } from './dialect.ts';
import type { Emitter } from './emitter.ts';
import type { FastPath } from './fast-path/fast-path.ts';
import { BARE } from './framing.ts';
import { isKeepAlive } from './keep-alive.ts';
import { findError, isSuccessfulReply } from './provider-error.ts';

/** Payloads that may come before the first one that shows the dialect. */
const MAX_UNRECOGNISED = 64;

export interface InterpreterOptions {
  /** The dialects that can be chosen by name or by `auto`. */
  dialects?: readonly Dialect[];
  /** The server is known to have no ending but a clean close, whatever its dialect has elsewhere. */
  endsByClosing?: boolean;
  /** Takes the errors that payloads report, which then do not end the stream. */
  onReported?: (failure: Failure) => void;
}

/** Takes a stream's JSON payloads to its dialect, which it chooses or confirms from the first of them. */
export class Interpreter {
  dialect: Dialect | undefined = undefined;
  readonly #out: Emitter;
  readonly #wanted: Dialect | 'auto';
  readonly #fastPath: FastPath | undefined;
  readonly #options: InterpreterOptions;
  #reader: DialectReader | undefined = undefined;
  #hasPayloads = false;
  #unrecognised = 0;
  #isLoneReply = false;
  #firstUnrecognised = '';

  constructor(out: Emitter, wanted: Dialect | 'auto', fastPath: FastPath | undefined, options: InterpreterOptions) {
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
    const wanted = this.#wanted === 'auto' ? undefined : this.#wanted;
    out.beginPayload(text, payload);
    const failure = wanted?.findsErrors ? undefined : findError(payload, eventType);
    if (failure && this.#options.onReported) {
      this.#options.onReported(failure);
      return true;
    }
    out.doom = failure ?? out.doom;
    if (wanted?.isCustom) {
      // Its payloads are its own business, even those that look like a gateway's wrapped reply.
      this.#readPayload(payload, eventType);
      if (failure) out.fail(failure);
      return true;
    }
    this.#isLoneReply = isFirst && eventType === BARE && !failure && isSuccessfulReply(payload);

    if ('data' in payload && isObject(payload.data) && isPresent(payload.data.choices) && isSuccessfulReply(payload)) {
      this.#readPayload(payload.data, eventType);
    } else if (this.#isLoneReply && !isPresent(payload.choices) && !this.#recognise(payload, eventType)) {
      if (typeof payload.data === 'string') out.text(payload.data);
      else out.extra('data', payload.data ?? payload);
    } else {
      const { pieces } = out;
      this.#readPayload(payload, eventType);
      if (this.#reader?.needsEveryPayload?.()) {
        this.#fastPath?.forgetShapes();
      } else if (out.pieces > pieces && this.dialect && !failure && !this.#isLoneReply) {
        // No shape is learned from an error, so the fast path need not look for one.
        this.#fastPath?.observe(this.dialect, text, eventType, payload);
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

  #recognise(payload: JsonObject, eventType: string): Dialect | undefined {
    if (this.#wanted !== 'auto' && this.#wanted.recognises(payload, eventType)) return this.#wanted;
    return this.#options.dialects?.find((dialect) => dialect.recognises(payload, eventType));
  }

  #choose(payload: JsonObject, eventType: string): DialectReader | undefined {
    const wanted = this.#wanted;
    // Too many formats have a `content` for `auto` to go by, but it is enough where the caller named that dialect.
    const isAsked = wanted !== 'auto' && wanted.name === 'content' && payload.content !== undefined;
    const dialect = isAsked ? wanted : this.#recognise(payload, eventType);
    if (dialect === undefined) {
      if (this.#out.doom === undefined) this.#skip(payload, eventType);
      return undefined;
    }
    if (wanted !== 'auto' && dialect !== wanted && !this.#isLoneReply) {
      const message = `The stream is in the dialect "${dialect.name}", not "${wanted.name}"`;
      this.#out.fail(this.#out.doom ?? { code: 'malformed', message });
      return undefined;
    }
    this.dialect = dialect;
    return dialect.open(this.#out);
  }

  #skip(payload: JsonObject, eventType: string): void {
    if (isKeepAlive(eventType, payload)) return;
    this.#firstUnrecognised ||= describeFields(payload);
    this.#out.unknown(eventType, payload);
    if (++this.#unrecognised === MAX_UNRECOGNISED) this.#refuseUnrecognised();
  }

  #refuseUnrecognised(): void {
    const dialect = this.#wanted === 'auto' ? 'any known dialect' : `the dialect "${this.#wanted.name}"`;
    const message = `No payload is in ${dialect}: the first has ${this.#firstUnrecognised}`;
    this.#out.fail({ code: 'malformed', message });
  }
}
