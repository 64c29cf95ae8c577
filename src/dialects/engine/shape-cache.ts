import type { JsonObject } from './json.ts';
import { fingerprint, type Holes, Shape } from './shape.ts';

/** Longer payloads take the ordinary path: an expression can overflow the stack on them. */
const MAX_PAYLOAD_LENGTH = 4096;
/** Learning costs about as much as a hundred parses, so a shape must first prove that it repeats. */
const SIGHTINGS_TO_LEARN = 32;
/** Each parse earns one credit, which holds learning to about a twentieth of the time spent parsing. */
const CREDITS_TO_LEARN = 2000;
const MAX_CREDITS = 64 * CREDITS_TO_LEARN;
const MAX_FINGERPRINTS = 256;
const SHAPES_PER_FINGERPRINT = 4;
const RECENT_SHAPES = 4;
/** After this many misses in a row, a stream tries only one payload in so many. */
const SAMPLING = 8;

interface Bucket {
  sightings: number;
  shapes: Shape[];
}

/** The shapes that a process has learned for one dialect. */
export class ShapeCache {
  readonly #holes: Holes;
  readonly #buckets = new Map<number, Bucket>();
  readonly #recent: Shape[] = [];
  #credits = MAX_CREDITS;

  constructor(holes: Holes) {
    this.#holes = holes;
  }

  matchRecent(text: string, except: Shape | undefined): Shape | undefined {
    for (const shape of this.#recent) if (shape !== except && shape.match(text)) return shape;
    return undefined;
  }

  /** Finds or learns the shape of a payload that had to be parsed, and that stands for `weight` like it. */
  observe(text: string, payload: JsonObject, weight: number): Shape | undefined {
    this.#credits = Math.min(this.#credits + weight, MAX_CREDITS);
    const bucket = this.#bucket(fingerprint(payload, this.#holes));
    const shape = bucket.shapes.find((known) => known.match(text)) ?? this.#learn(bucket, text, weight);
    if (shape !== undefined) putFirst(this.#recent, shape, RECENT_SHAPES);
    return shape;
  }

  #learn(bucket: Bucket, text: string, weight: number): Shape | undefined {
    bucket.sightings += weight;
    if (bucket.sightings < SIGHTINGS_TO_LEARN || this.#credits < CREDITS_TO_LEARN) return undefined;
    bucket.sightings = 0;
    this.#credits -= CREDITS_TO_LEARN;
    const shape = Shape.learn(text, this.#holes);
    if (shape !== undefined) putFirst(bucket.shapes, shape, SHAPES_PER_FINGERPRINT);
    return shape;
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

/** One stream's use of a cache. It backs off where shapes do not repeat. */
export class ShapeMatcher {
  readonly #cache: ShapeCache;
  #last: Shape | undefined = undefined;
  #misses = 0;
  #shouldObserve = false;

  constructor(cache: ShapeCache) {
    this.#cache = cache;
  }

  match(text: string): Shape | undefined {
    this.#shouldObserve =
      text.length <= MAX_PAYLOAD_LENGTH && (this.#misses < SAMPLING || this.#misses % SAMPLING === 0);
    if (this.#shouldObserve) {
      const shape = this.#last?.match(text) ? this.#last : this.#cache.matchRecent(text, this.#last);
      if (shape !== undefined) return this.#adopt(shape);
    }
    this.#misses++;
    return undefined;
  }

  /** Reports what the last text that `match` missed parsed to. */
  observe(text: string, payload: JsonObject): void {
    if (!this.#shouldObserve) return;
    const shape = this.#cache.observe(text, payload, this.#misses > SAMPLING ? SAMPLING : 1);
    if (shape !== undefined) this.#adopt(shape);
  }

  #adopt(shape: Shape): Shape {
    this.#misses = 0;
    this.#last = shape;
    return shape;
  }
}

function putFirst(shapes: Shape[], shape: Shape, capacity: number): void {
  if (shapes.includes(shape)) return;
  if (shapes.unshift(shape) > capacity) shapes.pop();
}
