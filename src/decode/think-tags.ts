/** `true`: a `<think>` block that opens the answer is reasoning. `'open'`: the answer starts inside one. */
export type ThinkTags = boolean | 'open';

const OPEN = '<think>';
const CLOSE = '</think>';
const MAX_LEADING_SPACE = 64;

/** Splits a leading `<think>` block from the text, wherever the pieces cut its tags. */
export class ThinkSplitter {
  /** Past the block, or sure that there is none: the caller need not send more. */
  isDone = false;
  #isInside = false;
  #held = '';
  readonly #startsInside: boolean;
  readonly #emit: (kind: 'text' | 'reasoning', text: string) => void;

  constructor(mode: Exclude<ThinkTags, false>, emit: (kind: 'text' | 'reasoning', text: string) => void) {
    this.#startsInside = mode === 'open';
    this.#emit = emit;
  }

  add(piece: string): void {
    const text = this.#held + piece;
    this.#held = '';
    if (this.#isInside) this.#inside(text);
    else this.#atStart(text);
  }

  /** Releases what looked like the start of a tag. Only for a whole answer: in a cut one, it may have been a tag. */
  flush(): void {
    this.#emit(this.#isInside || this.#startsInside ? 'reasoning' : 'text', this.#held);
    this.#held = '';
  }

  #atStart(text: string): void {
    const trimmed = text.trimStart();
    const mayOpen = text.length - trimmed.length <= MAX_LEADING_SPACE;
    if (mayOpen && trimmed.startsWith(OPEN)) {
      this.#inside(trimmed.slice(OPEN.length));
    } else if (mayOpen && OPEN.startsWith(trimmed)) {
      this.#held = text;
    } else if (this.#startsInside) {
      this.#inside(text);
    } else {
      this.isDone = true;
      this.#emit('text', text);
    }
  }

  #inside(text: string): void {
    this.#isInside = true;
    if (!text.includes('<')) {
      this.#emit('reasoning', text);
      return;
    }
    const close = text.indexOf(CLOSE);
    if (close !== -1) {
      this.isDone = true;
      this.#emit('reasoning', text.slice(0, close));
      this.#emit('text', text.slice(close + CLOSE.length));
      return;
    }
    const tail = text.slice(text.lastIndexOf('<'));
    if (CLOSE.startsWith(tail)) this.#held = tail;
    this.#emit('reasoning', text.slice(0, text.length - this.#held.length));
  }
}
