import { asObject, isPresent, type JsonObject } from '../../core/json.ts';
import type { Emitter } from '../emitter.ts';

/** The most choices that OpenAI lets a request ask for. */
const MAX_CHOICES = 128;

/**
 * Chunks whose choice has an index above 0. They are further answers, which become extras, unless the server counts
 * its chunks in that field. They are held back while every index is higher than the last, since it could be either.
 */
export class OtherChoices {
  #isCounter = false;
  readonly #out: Emitter;
  readonly #readAsFirst: (choice: JsonObject) => void;
  /** Whether each further choice has finished. */
  readonly #finished = new Map<number, boolean>();
  #held: [index: number, choice: JsonObject][] | undefined;
  #heldFinishes = 0;

  constructor(out: Emitter, mayBeCounter: boolean, readAsFirst: (choice: JsonObject) => void) {
    this.#out = out;
    this.#held = mayBeCounter ? [] : undefined;
    this.#readAsFirst = readAsFirst;
  }

  get mayBeCounter(): boolean {
    return this.#isCounter || this.#held !== undefined;
  }

  get areFinished(): boolean {
    return this.#held === undefined && ![...this.#finished.values()].includes(false);
  }

  /** Whether the endings fit a request for several answers, in which all choices finish or, on some servers, none. */
  fitsEnding(hasFirstFinished: boolean): boolean {
    const unfinished = [...this.#finished.values()].filter((hasFinished) => !hasFinished).length;
    return hasFirstFinished ? unfinished < 2 : unfinished === this.#finished.size;
  }

  /** Returns false, for a choice that the caller should read as part of the answer. */
  take(index: number, choice: JsonObject, isAlone: boolean): boolean {
    const held = this.#held;
    if (held !== undefined) {
      const isBareFinish = isFinished(choice) && !isPresent(asObject(choice.delta).content);
      if (isAlone && this.#heldFinishes === 0 && (index > (held.at(-1)?.[0] ?? 0) || isBareFinish)) {
        if (isFinished(choice)) this.#heldFinishes++;
        if (held.push([index, choice]) > MAX_CHOICES) this.#release(true);
        return true;
      }
      this.#release(false);
    }
    if (this.#isCounter || !(index > 0)) return false;
    if (index < MAX_CHOICES) this.#finished.set(index, isFinished(choice) || this.#finished.get(index) === true);
    this.#out.extra('choice', choice);
    return true;
  }

  /** At `[DONE]`. Real choices would each have finished by now. One stray index is too little to go by. */
  end(): void {
    if (this.#held === undefined) return;
    this.#release(new Set(this.#held.map(([index]) => index).filter(Boolean)).size > 1);
  }

  #release(isCounter: boolean): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    this.#isCounter = isCounter;
    for (const [index, choice] of held) if (!this.take(index, choice, true)) this.#readAsFirst(choice);
  }
}

function isFinished(choice: JsonObject): boolean {
  return Boolean(choice.finish_reason) && choice.finish_reason !== 'null';
}
