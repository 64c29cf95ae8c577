import type { Dialect, Holes } from '../dialect.ts';
import { BARE } from '../framing.ts';
import { holesAt, isHole } from './holes.ts';
import { type Mark, record, type Step } from './recorder.ts';

/**
 * Most events of a stream are the same but for a few values. A shape is one expression that matches such an event,
 * framing and all, and the calls that the dialect makes for it.
 */
export interface Shape {
  readonly eventType: string;
  /** Sticky. Group 1 is the value of an `id` line, and the rest are holes. */
  readonly pattern: RegExp;
  readonly steps: readonly Step[];
}

const PLAIN = String.raw`[^"\\\0-\x1f]`;
const ESCAPE = String.raw`\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})`;
const STRING = `"${PLAIN}*(?:${ESCAPE}${PLAIN}*)*"`;
const PIECE = `(?:"(${PLAIN}+)"|(?!"")(${STRING}))`;
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?`;
/** Compiling a much longer expression overflows the stack. */
const MAX_TOKENS = 400;
const LINE_END = String.raw`\r?\n`;

/**
 * The expression is built from the parsed value, so it accepts only the plain spelling of it. A sample with
 * duplicate keys or needless escapes fails to match its own shape, and is not learned.
 */
export function learnShape(dialect: Dialect, sample: string, eventType: string): Shape | undefined {
  const root = { probe: JSON.parse(sample) };
  const tokens = markHoles(root, 'probe', dialect.holes);
  const marks = tokens.filter((token) => typeof token !== 'string');
  const steps = tokens.length > MAX_TOKENS ? undefined : record(dialect, root.probe, eventType, marks);
  if (steps === undefined) return undefined;

  let group = 2;
  for (const mark of marks.filter(({ isUsed }) => isUsed)) {
    mark.group = group;
    group += typeof mark.value === 'number' ? 1 : 2;
  }
  const parts = tokens.map((token) => (typeof token === 'string' ? token : holePattern(token)));
  const gap = /^\{(?: |"[^"]*" *: )/.test(sample) ? ' *' : '';
  // Anthropic pads even its compact payloads around the last brace.
  const json = `${parts.slice(0, -1).join(gap)} *\\} *${LINE_END}`;
  const name = eventType === 'message' ? '' : `(?:event: ?${escapeRegExp(eventType)}${LINE_END})?`;
  const sse = String.raw`(?:id: ?([\w-]+)${LINE_END})?${name}data: ?${json}${LINE_END}`;
  const shape = { eventType, steps, pattern: new RegExp(eventType === BARE ? `(){0}${json}` : sse, 'y') };
  return fits(shape, sample, eventType) ? shape : undefined;
}

export function fits({ pattern, eventType: ownType }: Shape, payload: string, eventType: string): boolean {
  pattern.lastIndex = 0;
  return eventType === ownType && pattern.test(eventType === BARE ? `${payload}\n` : `data: ${payload}\n\n`);
}

/** Puts a mark in each hole under `parent[key]`, and returns its JSON tokens: patterns, and the marks. */
function markHoles(parent: Record<string, unknown>, key: string, holes: Holes | undefined): (string | Mark)[] {
  const value = parent[key];
  if (isHole(value, holes)) {
    const unique = Math.floor(Math.random() * 2 ** 52);
    const mark = { value: typeof value === 'number' ? unique : `mark ${unique}`, isUsed: false, group: 0 };
    parent[key] = mark.value;
    return [mark];
  }
  if (typeof value !== 'object' || value === null) return [literal(value)];

  const isArray = Array.isArray(value);
  const members = Object.keys(value).flatMap((name, index) => [
    ...(index > 0 ? [','] : []),
    ...(isArray ? [] : [literal(name), ':']),
    ...markHoles(value as Record<string, unknown>, name, isArray ? holes : holesAt(holes, name)),
  ]);
  return isArray ? ['\\[', ...members, '\\]'] : ['\\{', ...members, '\\}'];
}

function holePattern({ value, isUsed }: Mark): string {
  if (typeof value === 'number') return isUsed ? `(${NUMBER})` : NUMBER;
  return isUsed ? PIECE : STRING;
}

function literal(value: unknown): string {
  return escapeRegExp(JSON.stringify(value));
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
