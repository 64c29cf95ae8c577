/** Where reasoning came from: a field of its own, markers in the text, a summary, or the model's commentary. */
export type ReasoningSource = 'field' | 'markers' | 'summary' | 'commentary';

/** Two sources that agree on this many characters carry the same reasoning. */
const HEAD_LENGTH = 256;

/** Some servers send the same reasoning in two ways. This passes on the first, and the second only if it differs. */
export class ReasoningOnce {
  #first: ReasoningSource | undefined = undefined;
  #firstHead = '';
  #secondHead = '';
  #isRepeat: boolean | undefined = undefined;

  /** Returns what to pass on now. */
  take(source: ReasoningSource, piece: string): string {
    if (source === 'commentary') return this.release() + piece;
    this.#first ??= source;
    if (source === this.#first) {
      if (this.#firstHead.length < HEAD_LENGTH) this.#firstHead += piece.slice(0, HEAD_LENGTH);
      return piece;
    }
    if (this.#isRepeat !== undefined) return this.#isRepeat ? '' : piece;
    this.#secondHead += piece;
    return this.#secondHead.length < HEAD_LENGTH ? '' : this.release();
  }

  get isHolding(): boolean {
    return this.#secondHead !== '';
  }

  /** Judges the second source by what has come of it, and returns that unless it is a repeat. */
  release(): string {
    const held = this.#secondHead;
    this.#secondHead = '';
    const first = withoutSpace(this.#firstHead.slice(0, HEAD_LENGTH));
    const second = withoutSpace(held);
    if (second === '') return '';
    this.#isRepeat = first !== '' && (first.startsWith(second) || second.startsWith(first));
    if (!this.#isRepeat) return held;
    // The first source may have carried only the beginning.
    const head = this.#firstHead.trim();
    const rest =
      head.length < HEAD_LENGTH && held.trimStart().startsWith(head) ? held.trimStart().slice(head.length) : '';
    if (rest.trim() === '') return '';
    this.#isRepeat = false;
    return rest;
  }
}

function withoutSpace(text: string): string {
  return text.replace(/\s+/g, '');
}
