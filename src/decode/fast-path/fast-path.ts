import type { JsonObject } from '../../core/json.ts';
import { SLAB } from '../../sse/lines.ts';
import type { Dialect } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import type { Framing } from '../framing.ts';
import type { ShapeCaches } from './cache.ts';
import type { Shape } from './shape.ts';

/** No shape is learned from a longer payload, since such payloads seldom repeat. */
const MAX_SHAPE_LENGTH = 4096;
/** Longer text is one long line, on which an expression could overflow the stack. */
export const MAX_SKIM_LENGTH: number = SLAB;
const MAX_SHAPES = 3;
/** After `PATIENCE` pieces of no known shape in a row, a stream looks up the shape of only one piece in `SAMPLING`. */
const SAMPLING = 32;
const PATIENCE = 4;

/**
 * Reads one stream's events of known shapes without parsing them. A shape counts only once the stream's own reader
 * has read a payload of it, so that the reader's state is what it would be had it read them all.
 */
export class FastPath {
  readonly #out: Emitter;
  readonly #caches: ShapeCaches;
  #shapes: Shape[] = [];
  #misses = 0;

  constructor(out: Emitter, caches: ShapeCaches) {
    this.#out = out;
    this.#caches = caches;
  }

  /** Reads frames from `start` while they match, and returns where it stopped. */
  skim(text: string, from: number, framing: Framing): number {
    const shapes = this.#shapes;
    const length = text.length;
    if (length - from > MAX_SKIM_LENGTH) return from;
    let start = from;
    for (let index = 0; index < shapes.length && start < length && !this.#out.hasEnded; index++) {
      const shape = shapes[index] as Shape;
      const { pattern, eventType, steps } = shape;
      if (!framing.mayBe(eventType)) continue;
      pattern.lastIndex = start;
      const captures = pattern.exec(text);
      if (captures === null) continue;
      if (!framing.passFrame(eventType, eventType !== 'message' && hasEventLine(text, start, captures[1]), captures[1]))
        continue;
      start = pattern.lastIndex;
      this.#misses = 0;
      for (let step = 0; step < steps.length; step++) steps[step]?.(this.#out, captures);
      if (index > 0) {
        shapes[index] = shapes[0] as Shape;
        shapes[0] = shape;
      }
      index = -1;
    }
    return start;
  }

  /** Leaves every payload to the ordinary path, until `observe` is called again. */
  forgetShapes(): void {
    this.#shapes.length = 0;
  }

  /** Takes a payload that gave a piece on the ordinary path. */
  observe(dialect: Dialect, text: string, eventType: string, payload: JsonObject): void {
    const isSampling = ++this.#misses > PATIENCE;
    if (isSampling && this.#shapes.length > 0) this.#shapes = [];
    if (isSampling && this.#misses % SAMPLING !== 0) return;
    if (text.length > MAX_SHAPE_LENGTH || eventType.length > MAX_SHAPE_LENGTH) return;
    const shape = this.#caches.of(dialect).shapeOf(text, eventType, payload, isSampling ? SAMPLING : 1);
    if (shape !== undefined && !this.#shapes.includes(shape)) {
      this.#shapes = [shape, ...this.#shapes].slice(0, MAX_SHAPES);
    }
  }
}

function hasEventLine(text: string, start: number, id: string | undefined): boolean {
  return text[id === undefined ? start : text.indexOf('\n', start) + 1] === 'e';
}
