/**
 * Parsed JSON that nothing has validated. The accessors below read it without ever throwing. Where many fields are rare, walk the
 * fields that are there: in an object of a shape new to V8, asking for a dozen absent ones costs more than the parse.
 */
export type JsonObject = Readonly<Record<string, unknown>>;

const NO_FIELDS: JsonObject = Object.freeze({});
const NO_ITEMS: readonly unknown[] = [];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : NO_FIELDS;
}

export function asArray(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

export function asString(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function asNumber(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

/** For fields that servers send as a string or as a number. */
export function asWord(value: unknown): string {
  return typeof value === 'number' ? String(value) : asString(value);
}

/** False for the null, `""`, `[]` and `{}` that servers send in place of nothing. */
export function isPresent(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return Boolean(value);
  if (Array.isArray(value)) return value.length > 0;
  for (const _key in value) return true;
  return false;
}

/** `JSON.parse`, with `undefined` for invalid text and for text with too many parts. */
export function parseJson(text: string): unknown {
  try {
    return hasTooManyParts(text) ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

const MAX_PARTS = 1_000_000;
export const TOO_MANY_PARTS = `more than the limit of ${MAX_PARTS} objects and arrays`;

/** Parsed, two characters of `[]` or `{}` take some 60 bytes. */
export function hasTooManyParts(text: string): boolean {
  if (text.length <= MAX_PARTS) return false;
  let parts = 0;
  let isInString = false;
  const marks = /["\\{[]/g;
  while (parts <= MAX_PARTS && marks.test(text)) {
    const mark = text[marks.lastIndex - 1];
    if (mark === '"') isInString = !isInString;
    else if (mark === '\\') marks.lastIndex++;
    else if (!isInString) parts++;
  }
  return parts > MAX_PARTS;
}

export const MAX_NESTING = 256;

/** `JSON.parse` takes any depth, but `JSON.stringify` overflows the stack. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === MAX_NESTING || Object.values(value).some((item) => isTooDeep(item, depth + 1));
}
