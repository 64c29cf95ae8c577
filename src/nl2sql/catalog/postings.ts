import type { Weights } from './weights.ts';

/** An inverted index. Documents are numbered in the order in which they are added. */
export class Postings {
  /** Each list alternates between a document and the term's weight in it, which saves allocating an object for each pair. */
  readonly #lists = new Map<string, number[]>();
  #size = 0;

  add(weights: Weights): void {
    const id = this.#size++;
    for (const [key, weight] of weights) {
      const list = this.#lists.get(key);
      if (list) list.push(id, weight);
      else this.#lists.set(key, [id, weight]);
    }
  }

  has(key: string): boolean {
    return this.#lists.has(key);
  }

  /** For each document, the sum of its weights for these terms, with rare terms counting more. */
  score(keys: Iterable<string>): Float64Array {
    const scores = new Float64Array(this.#size);
    for (const key of keys) {
      const list = this.#lists.get(key) ?? [];
      const rarity = Math.log(1 + this.#size / (list.length / 2));
      for (let at = 0; at < list.length; at += 2) {
        const id = list[at] as number;
        scores[id] = (scores[id] as number) + rarity * (list[at + 1] as number);
      }
    }
    return scores;
  }
}
