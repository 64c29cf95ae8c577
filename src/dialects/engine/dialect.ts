import type { Emitter } from './emitter.ts';
import type { JsonObject } from './json.ts';
import type { Holes } from './shape.ts';

/** One wire format whose payloads are JSON objects. Errors common to all formats are found before it is asked. */
export interface Dialect {
  /** The values that change from one payload to the next. */
  readonly holes: Holes;
  recognises(payload: JsonObject, eventType: string): boolean;
  open(out: Emitter): DialectReader;
}

/** Reads the payloads of one stream. */
export interface DialectReader {
  /** The payload is on loan: neither change it nor keep any object in it, other than through `out.extra`. */
  read(payload: JsonObject, eventType: string): void;
  /** Whether the answer is whole if the body ends cleanly now. Without it, only `out.finish` ends the answer. */
  isComplete?(): boolean;
  /** Takes `[DONE]` and `[END]`. Without it, they count as the end of the body. */
  marker?(marker: Marker): void;
}

export type Marker = '[DONE]' | '[END]';
