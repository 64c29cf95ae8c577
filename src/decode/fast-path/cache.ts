import type { JsonObject } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';
import { fingerprint } from './holes.ts';
import { fits, learnShape, type Shape } from './shape.ts';

/** Learning costs as much as a few hundred parses, so a shape must first prove that it repeats. */
const SIGHTINGS_TO_LEARN = 64;
/** Each parse earns one credit, which holds learning to about a twentieth of the time spent parsing. */
const CREDITS_TO_LEARN = 4000;
const MAX_CREDITS = 128 * CREDITS_TO_LEARN;
const MAX_FINGERPRINTS = 512;
const SHAPES_PER_FINGERPRINT = 4;

interface Bucket {
  sightings: number;
  shapes: Shape[];
}

/** The shapes learned for one dialect. They hold no text, ids or other values from the holes. */
class ShapeCache {
  readonly #dialect: Dialect;
  readonly #buckets = new Map<number, Bucket>();
  #credits = MAX_CREDITS;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
  }

  /** Finds or learns the shape of a parsed payload. A stream that looks up one payload in `weight` counts it that often. */
  shapeOf(text: string, eventType: string, payload: JsonObject, weight: number): Shape | undefined {
    this.#credits = Math.min(this.#credits + weight, MAX_CREDITS);
    const bucket = this.#bucket(fingerprint(payload, this.#dialect.holes));
    const known = bucket.shapes.find((shape) => fits(shape, text, eventType));
    if (known !== undefined) return known;

    bucket.sightings += weight;
    if (bucket.sightings < SIGHTINGS_TO_LEARN || this.#credits < CREDITS_TO_LEARN) return undefined;
    this.#credits -= CREDITS_TO_LEARN;
    const learned = learnShape(this.#dialect, text, eventType);
    // A shape that could not be learned is likely to fail again, so the next try waits for many more sightings.
    bucket.sightings = learned === undefined ? -CREDITS_TO_LEARN : 0;
    if (learned !== undefined) bucket.shapes = [learned, ...bucket.shapes].slice(0, SHAPES_PER_FINGERPRINT);
    return learned;
  }

  #bucket(key: number): Bucket {
    let bucket = this.#buckets.get(key);
    if (bucket === undefined) {
      if (this.#buckets.size === MAX_FINGERPRINTS) this.#evict();
      bucket = { sightings: 0, shapes: [] };
      this.#buckets.set(key, bucket);
    }
    return bucket;
  }

  /** Frees half the room, dropping mere sightings before learned shapes, and older shapes before newer. */
  #evict(): void {
    for (const [key, bucket] of this.#buckets) if (bucket.shapes.length === 0) this.#buckets.delete(key);
    for (const key of this.#buckets.keys()) if (this.#buckets.size > MAX_FINGERPRINTS / 2) this.#buckets.delete(key);
  }
}

/** One cache for each dialect. */
export class ShapeCaches {
  readonly #caches = new Map<Dialect, ShapeCache>();

  of(dialect: Dialect): ShapeCache {
    const cache = this.#caches.get(dialect) ?? new ShapeCache(dialect);
    this.#caches.set(dialect, cache);
    return cache;
  }
}
