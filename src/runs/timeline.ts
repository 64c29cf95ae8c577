import type { RunTiming } from '../core/relay-types.ts';

const MAX_POINTS = 128;
const MAX_STALLS = 32;
const STALL_MS = 1000;

/** Notes when a run's pieces came, in the same small space however long it runs. */
export class Timeline {
  readonly #startedAt = performance.now();
  #points: RunTiming['points'] = [];
  readonly #stalls: RunTiming['stalls'] = [];
  #stepMs = 16;
  #nextPointMs = 0;
  #lastMs = 0;
  #pieces = 0;

  /** Returns the time to the first piece if this is it. */
  add(): number | undefined {
    const ms = this.#now();
    if (this.#isStalled(ms)) this.#addStall(ms);
    this.#lastMs = ms;
    this.#pieces++;
    if (ms >= this.#nextPointMs) this.#addPoint(ms);
    return this.#pieces === 1 ? ms : undefined;
  }

  /** The silence in which a run ends is a stall too. */
  end(): void {
    const ms = this.#now();
    if (this.#isStalled(ms)) this.#addStall(ms);
  }

  build(): RunTiming {
    const points = [...this.#points];
    if (this.#pieces > (points.at(-1)?.[1] ?? 0)) points.push([this.#lastMs, this.#pieces]);
    return { first_token_ms: points[0]?.[0] ?? null, points, stalls: [...this.#stalls] };
  }

  #now(): number {
    return Math.round(performance.now() - this.#startedAt);
  }

  #isStalled(ms: number): boolean {
    return ms - this.#lastMs >= STALL_MS && this.#pieces > 0;
  }

  #addPoint(ms: number): void {
    if (this.#points.length === MAX_POINTS - 1) {
      this.#points = this.#points.filter((_, index) => index % 2 === 0);
      this.#stepMs = (ms - (this.#points[0]?.[0] ?? 0)) / this.#points.length;
    }
    this.#points.push([ms, this.#pieces]);
    this.#nextPointMs = ms + this.#stepMs;
  }

  #addStall(ms: number): void {
    if (this.#stalls.push([this.#lastMs, ms, this.#pieces]) <= MAX_STALLS) return;
    const lengths = this.#stalls.map(([from, to]) => to - from);
    this.#stalls.splice(lengths.indexOf(Math.min(...lengths)), 1);
  }
}
