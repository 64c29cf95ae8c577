import { isObject, type JsonObject } from './json.ts';

/**
 * Where a dialect's payloads vary. Strings and numbers under `read` are captured, those under `skip` are checked and
 * dropped, and everything else must repeat exactly. Arrays are transparent, and `*` stands for any other key.
 * Never skip what the dialect reads, or anything inside a value that it passes on as an `extra`.
 */
export type Holes = 'read' | 'skip' | { readonly [key: string]: Holes };

interface Slot {
  parent: Record<string, unknown>;
  key: string;
  isNumber: boolean;
}

const PLAIN = String.raw`[^"\\\0-\x1f]*`;
const STRING_BODY = String.raw`${PLAIN}(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})${PLAIN})*`;
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const GAP = String.raw`[ \t\n\r]*`;

// V8 copies a substring shorter than this. A longer one would keep the whole read alive.
const MIN_SLICE_LENGTH = 13;

/** One anchored expression that stands in for `JSON.parse` on payloads that differ only in their holes. */
export class Shape {
  /** The last match, shared by all streams. Skipped values are blank, so none can cross to another stream. */
  readonly payload: JsonObject;
  /** Set while a dialect reads `payload`, because its listener may feed another decoder. */
  onLoan = false;
  readonly #slots: Slot[] = [];
  readonly #pattern: RegExp;

  /**
   * The expression is built from the parsed value, so it accepts only the plain spelling of it. A sample with
   * duplicate keys or needless escapes fails to match its own shape, and is not learned.
   */
  static learn(sample: string, holes: Holes): Shape | undefined {
    const shape = new Shape(sample, holes);
    return shape.#pattern.test(sample) ? shape : undefined;
  }

  private constructor(sample: string, holes: Holes) {
    this.payload = JSON.parse(sample);
    const tokens = this.#tokens({ root: this.payload }, 'root', holes);
    const isSpaced = /^\{(?:\s|"[^"]*"\s*:\s)/.test(sample);
    // Anthropic pads even its compact payloads before the last brace.
    this.#pattern = new RegExp(`^${tokens.slice(0, -1).join(isSpaced ? GAP : '')}${GAP}\\}${GAP}$`);
  }

  /** On a match, `payload` holds the values of `text`. */
  match(text: string): boolean {
    const captures = this.onLoan ? null : this.#pattern.exec(text);
    if (captures === null) return false;
    const slots = this.#slots;
    for (let index = 0; index < slots.length; index++) {
      const { parent, key, isNumber } = slots[index] as Slot;
      const raw = captures[index + 1] as string;
      parent[key] = isNumber ? Number(raw) : stringValue(raw);
    }
    return true;
  }

  #tokens(parent: Record<string, unknown>, key: string, holes: Holes | undefined): string[] {
    const value = parent[key];
    if (typeof value === 'object' && value !== null) {
      const container = value as Record<string, unknown>;
      const isArray = Array.isArray(value);
      const members = Object.keys(container).flatMap((name, index) => [
        ...(index > 0 ? [','] : []),
        ...(isArray ? [] : [literal(name), ':']),
        ...this.#tokens(container, name, isArray ? holes : holesAt(holes, name)),
      ]);
      return isArray ? ['\\[', ...members, '\\]'] : ['\\{', ...members, '\\}'];
    }
    if (!isHole(value, holes)) return [literal(value)];

    const isNumber = typeof value === 'number';
    const isRead = holes === 'read';
    parent[key] = isNumber ? 0 : '';
    if (isRead) this.#slots.push({ parent, key, isNumber });
    const group = `(${isRead ? '' : '?:'}${isNumber ? NUMBER : STRING_BODY})`;
    return [isNumber ? group : `"${group}"`];
  }
}

/** A cheap hash that is equal for payloads of one shape. Unlike shapes may collide. */
export function fingerprint(value: unknown, holes: Holes | undefined): number {
  let hash = 7;
  if (Array.isArray(value)) {
    for (const item of value) hash = mix(hash, fingerprint(item, holes));
  } else if (isObject(value)) {
    for (const key in value) hash = mix(mix(hash, key.length), fingerprint(value[key], holesAt(holes, key)));
  } else if (isHole(value, holes)) {
    hash = typeof value === 'string' ? 11 : 13;
  } else {
    hash = typeof value === 'string' ? 17 + value.length : Number(value) | 0;
  }
  return hash;
}

function mix(hash: number, value: number): number {
  return (Math.imul(hash, 0x01000193) + value) & 0x3fffffff;
}

function holesAt(holes: Holes | undefined, key: string): Holes | undefined {
  if (typeof holes !== 'object') return holes;
  return Object.hasOwn(holes, key) ? holes[key] : holes['*'];
}

function isHole(value: unknown, holes: Holes | undefined): boolean {
  return typeof holes === 'string' && (typeof value === 'string' || typeof value === 'number');
}

function literal(value: unknown): string {
  return JSON.stringify(value).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function stringValue(raw: string): string {
  return raw.length < MIN_SLICE_LENGTH && !raw.includes('\\') ? raw : JSON.parse(`"${raw}"`);
}
