import { MAX_NESTING } from '../core/json.ts';
import { RequestError } from '../doors/request-error.ts';

// Parsing costs time and memory by the value and by the field name, far more than by the byte.
const MAX_VALUES = 1_000_000;
const MAX_NAMES = 100_000;

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,:[]{}');

/** Refuses JSON that would be too costly to parse, or too deep to write out again. It builds nothing. */
export function checkJsonLimits(json: Buffer): void {
  const names = json.length > MAX_NAMES ? new Set<number>() : undefined;
  let values = 0;
  let depth = 0;
  let stringStart = 0;
  let stringEnd = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      stringStart = at;
      stringEnd = at = endOfString(json, at);
    } else if (byte === COLON) {
      if (names && names.add(hashOf(json, stringStart, stringEnd)).size > MAX_NAMES)
        throw tooMany(`${MAX_NAMES} field names`);
      stringStart = stringEnd;
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      depth--;
    } else if (byte === COMMA || byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      if (++values > MAX_VALUES) throw tooMany(`${MAX_VALUES} values`);
      if (byte !== COMMA && ++depth > MAX_NESTING) throw tooDeep();
    }
  }
}

export function tooDeep(): RequestError {
  return new RequestError(400, 'bad_request', `The body must not nest deeper than ${MAX_NESTING} levels`);
}

function tooMany(limit: string): RequestError {
  return new RequestError(413, 'too_large', `The body holds more than the limit of ${limit}`);
}

/** The offset of the quote that closes the string which opens at `start`. */
function endOfString(json: Buffer, start: number): number {
  // A call of `indexOf` costs as much as stepping through this many bytes.
  const stride = 64;
  for (let at = start + 1; at < json.length; ) {
    for (const limit = Math.min(at + stride, json.length); at < limit; at++) {
      if (json[at] === QUOTE) return at;
      if (json[at] === BACKSLASH) at++;
    }
    const quote = json.indexOf(QUOTE as number, at);
    if (quote === -1) break;
    // Stepping goes on from the backslashes before the quote, which decide whether it is escaped.
    const from = at;
    for (at = quote; at > from && json[at - 1] === BACKSLASH; ) at--;
  }
  return json.length;
}

/** Seeded anew in each process, so that nobody can prepare names that count as one. */
const SEED = Math.floor(Math.random() * 2 ** 32);

function hashOf(json: Buffer, start: number, end: number): number {
  let hash = SEED;
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ (json[at] as number), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  return hash;
}
