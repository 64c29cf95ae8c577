import { parseJson } from './json.ts';

// For the server only: browsers that are still in use lack `JSON.rawJSON`.

const { rawJSON } = JSON as JSON & { rawJSON(text: string): unknown };

/** A number of 16 digits or more where a value can begin. A match inside a string only costs time. */
const LONG_INTEGER = /[:,[]\s*-?\d{16}/;

/** `parseJson`, but an integer that a number would round stays raw JSON, which `JSON.stringify` writes back unchanged. */
export function parseExactJson(text: string): unknown {
  const value = parseJson(text);
  if (value === undefined || !LONG_INTEGER.test(text)) return value;
  try {
    return JSON.parse(text, keepLongIntegers);
  } catch {
    // A reviver overflows the stack on nesting that the caller will refuse anyway.
    return value;
  }
}

function keepLongIntegers(_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown {
  return typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? rawJSON(source) : value;
}
