import { asString, asWord, type JsonObject } from '../core/json.ts';
import type { Dialect, DialectReader } from './dialect.ts';
import type { Emitter } from './emitter.ts';

/** A user's own wire format, whose payloads are JSON objects in SSE or one to a line. */
export interface CustomDialect<Payload = JsonObject> {
  readonly name: string;
  /** Called for each payload. What it throws ends the stream as `malformed`. */
  read(payload: Payload, out: AnswerWriter, eventType: string): void;
  /** What ends a whole answer beside `out.finish()`: a `[DONE]` or `[END]` marker, or also a clean close. */
  readonly endsAt?: 'marker' | 'close';
  /** Turns off the search for usual error fields, for a format in which `code: 1`, say, is no error. */
  readonly findsErrors?: boolean;
}

/** What a custom dialect writes to. A value that is null or undefined is skipped. */
export interface AnswerWriter {
  /** The dialect's own notes on this stream. It starts empty. */
  readonly state: Record<string, unknown>;
  text(piece: unknown): void;
  reasoning(piece: unknown): void;
  /** A whole call, or a piece of the call that has the same `index`. `arguments` is a string or an object. */
  toolCall(call: { index?: number; id?: unknown; name?: unknown; arguments?: unknown }): void;
  usage(inputTokens: unknown, outputTokens: unknown, cachedTokens?: unknown, reasoningTokens?: unknown): void;
  extra(name: string, value: unknown): void;
  finish(reason?: unknown): void;
  fail(message: unknown, providerCode?: unknown): void;
}

export function isCustomDialect(value: unknown): value is CustomDialect {
  const { name, read, endsAt } = Object(value);
  return asString(name) !== '' && typeof read === 'function' && [undefined, 'marker', 'close'].includes(endsAt);
}

export function fromCustomDialect(custom: CustomDialect): Dialect {
  return {
    name: custom.name,
    isCustom: true,
    holes: {},
    findsErrors: custom.findsErrors,
    recognises: () => true,
    open: (out) => openReader(custom, out),
  };
}

function openReader(custom: CustomDialect, out: Emitter): DialectReader {
  // Writes wait until `read` returns, so that an exception from the stream's listener is not blamed on the dialect.
  const writes: (() => void)[] = [];
  const writer = writerTo(out, (write) => writes.push(write));
  const hasAnswer = (): boolean => out.pieces + out.textLength > 0;
  return {
    read(payload, eventType): void {
      try {
        const result: unknown = custom.read(payload, writer, eventType);
        if (result instanceof Promise) {
          result.catch(() => {});
          throw new TypeError('read must not be async');
        }
      } catch (cause) {
        const message = `The dialect "${custom.name}" could not read a payload: ${cause}`;
        writes.push(() => out.fail(out.doom ?? { code: 'malformed', message, cause }));
      }
      for (const write of writes.splice(0)) write();
    },
    // With no answer at all, the stream is more likely in another format than empty.
    isComplete: () => custom.endsAt === 'close' && hasAnswer(),
    marker(marker): void {
      if (custom.endsAt !== undefined && hasAnswer()) out.finish();
      else out.fail({ code: 'truncated', message: `The stream sent ${marker} before the end of its answer` });
    },
  };
}

function writerTo(out: Emitter, later: (write: () => void) => void): AnswerWriter {
  return {
    state: {},
    text(piece): void {
      const text = asPiece(piece);
      later(() => out.text(text));
    },
    reasoning(piece): void {
      const text = asPiece(piece);
      later(() => out.piece('reasoning', text));
    },
    toolCall: ({ index, id, name, arguments: input }) =>
      later(() => {
        const piece = out.stringify(input);
        if (index !== undefined && out.toolPiece(index, piece)) return;
        out.tools.bind(out.tools.open(asWord(id), asString(name), piece), index);
      }),
    usage: (...counts) => later(() => out.usage(...counts)),
    extra: (name, value) => later(() => out.extra(name, value)),
    finish: (reason) =>
      later(() => {
        out.stopFor(asWord(reason));
        out.finish();
      }),
    fail: (message, providerCode) =>
      later(() =>
        out.fail({
          code: 'provider',
          message: asString(message) || 'The provider reported an error',
          providerCode: asWord(providerCode) || undefined,
        }),
      ),
  };
}

function asPiece(value: unknown): string {
  if (value == null || typeof value === 'string' || typeof value === 'number') return asWord(value);
  throw new TypeError(`a piece must be a string, not a value of the type ${typeof value}`);
}
