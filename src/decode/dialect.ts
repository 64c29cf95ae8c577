import type { JsonObject } from '../core/json.ts';
import type { Emitter } from './emitter.ts';

/**
 * Where a dialect's payloads vary: `true` covers every string and number below it, and arrays are transparent.
 * The key `''` covers the field itself, for one that is a string in some streams and an object in others.
 */
export type Holes = true | { readonly [key: string]: Holes };

/** One wire format whose payloads are JSON objects. Errors common to all formats are found before it is asked. */
export interface Dialect<Name extends string = string> {
  readonly name: Name;
  /** Made from a user's `CustomDialect`, which also explains `findsErrors`. */
  readonly isCustom?: boolean;
  readonly findsErrors?: boolean;
  /**
   * The pieces, the usage figures, and the ids and padding that it ignores. The fast path takes any value there, so
   * the reader may test these for nothing but being empty. Everything else must repeat exactly.
   */
  readonly holes: Holes;
  recognises(payload: JsonObject, eventType: string): boolean;
  open(out: Emitter): DialectReader;
}

/** Reads the payloads of one stream. */
export interface DialectReader {
  /** The fast path repeats the calls made for a payload that gives only pieces, without showing it to the reader. */
  read(payload: JsonObject, eventType: string): void;
  /** True while the meaning of a piece depends on earlier payloads, which keeps the fast path off. */
  needsEveryPayload?(): boolean;
  /** Whether the answer is whole if the body ends cleanly now. Without it, only `out.finish` ends the answer. */
  isComplete?(): boolean;
  /** Takes `[DONE]` and `[END]`. Without it, they count as the end of the body. */
  marker?(marker: Marker): void;
}

export type Marker = '[DONE]' | '[END]';
