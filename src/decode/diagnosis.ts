import type { JsonObject } from '../core/json.ts';

// These messages describe a body and never quote its values, which may hold a key or a prompt.

const KNOWN_BODIES: [RegExp, string][] = [
  [/^\x1f\ufffd/, 'is gzip-compressed: decompress it first (curl --compressed)'],
  [/^(?:\ufffd\ufffd)?(?:[^\0]\0[^\0]\0|\0[^\0]\0[^\0])/, 'is UTF-16: save it as UTF-8'],
  [/[\0-\x08]/, 'is binary data, not an event stream'],
  [/^\s*<(?:!doctype|html|head|body|\?xml)/i, 'is an HTML page, not an event stream: check the URL and any proxy'],
  [/^\s*["']?(?:data|event):.*\\n/, 'is a quoted string with \\n for its line breaks: unescape it first'],
];

/** Says what a body is, from a line of it that is neither SSE nor JSON, if the line shows it. */
export function identifyBody(line: string): string | undefined {
  const sample = line.slice(0, 1024);
  const known = KNOWN_BODIES.find(([pattern]) => pattern.test(sample));
  return known && `The body ${known[1]}`;
}

export const NOT_A_STREAM = 'The body has no "data:" lines and no JSON: for plain text, use the dialect "text"';

/** Whether skipping this line, as the standard would, may drop part of the answer. */
export function hidesPayload(line: string, isMidStream: boolean): boolean {
  if (/data:\s*\{/.test(line)) return true;
  return isMidStream && !/^[\w-]+:/.test(line) && /":|"\}/.test(line);
}

export function describeFields(payload: JsonObject): string {
  const names = Object.keys(payload).slice(0, 8);
  return names.length === 0 ? 'no fields' : `the fields ${names.map((name) => name.slice(0, 32)).join(', ')}`;
}
