import { BLOCKS, type Block, FILLERS, UNOPENED_BLOCK } from './think-markers.ts';

/** `true`: a block of reasoning that opens the answer is split from it. `'open'`: the answer starts inside one. */
export type ThinkTags = boolean | 'open';

const MAX_LEADING_SPACE = 64;
const MARKERS = [...BLOCKS, ...FILLERS];
const CLOSER_START = /[<[◁]/g;
const MAY_BE_MARKER = /^\s*(?:[<[◁]|$)|^ t/;

/** Splits the reasoning that a model writes between markers from its answer, wherever the pieces cut the markers. */
export class ThinkSplitter {
  /** Plain text has begun, in which a marker is only text: the caller need not send more. */
  isDone = false;
  #block: Block | undefined = undefined;
  #lastOpened: Block | undefined = undefined;
  #expectsReasoning: boolean;
  #held = '';
  readonly #emit: (kind: Block['kind'], text: string) => void;

  constructor(mode: Exclude<ThinkTags, false>, emit: (kind: Block['kind'], text: string) => void) {
    this.#expectsReasoning = mode === 'open';
    this.#emit = emit;
  }

  add(piece: string): void {
    let rest = this.#held + piece;
    this.#held = '';
    while (rest !== '') rest = this.#block === undefined ? this.#between(rest) : this.#inside(this.#block, rest);
  }

  /** Takes the provider's word on whether what follows is reasoning. An opening marker outranks it. */
  expectReasoning(isExpected: boolean): void {
    this.#expectsReasoning = isExpected;
    if (isExpected) this.#lastOpened = undefined;
    if (isExpected || this.#block !== UNOPENED_BLOCK) return;
    this.flush();
    this.#block = undefined;
  }

  /** Releases what looked like the start of a marker. Only for a whole answer: in a cut one, it may have been one. */
  flush(): void {
    this.#emit(this.#block?.kind ?? (this.#expectsReasoning ? 'reasoning' : 'text'), this.#held);
    this.#held = '';
  }

  /** Reads before or between blocks, and returns what is left. */
  #between(text: string): string {
    const trimmed = text.trimStart();
    if (text.length - trimmed.length <= MAX_LEADING_SPACE && MAY_BE_MARKER.test(text)) {
      let mayGrow = false;
      for (const block of MARKERS) {
        if (typeof block !== 'string' && block.isOrdinary && (this.#lastOpened ?? block) !== block) continue;
        const marker = typeof block === 'string' ? block : block.opener;
        const start = marker.startsWith(' ') ? text : trimmed;
        mayGrow ||= marker.startsWith(start);
        if (!start.startsWith(marker)) continue;
        if (typeof block !== 'string') this.#lastOpened = this.#block = block;
        this.#expectsReasoning = false;
        return start.slice(marker.length);
      }
      if (mayGrow) {
        this.#held = text;
        return '';
      }
    }
    if (this.#expectsReasoning) {
      this.#expectsReasoning = false;
      this.#lastOpened = this.#block = UNOPENED_BLOCK;
      return text;
    }
    this.isDone = true;
    this.#emit('text', text);
    return '';
  }

  /** Reads up to the end of the block, and returns what is left. */
  #inside({ kind, closers }: Block, text: string): string {
    CLOSER_START.lastIndex = 0;
    while (CLOSER_START.test(text)) {
      const at = CLOSER_START.lastIndex - 1;
      const tail = text.slice(at);
      const closer = closers.find((marker) => tail.startsWith(marker));
      if (closer === undefined && !closers.some((marker) => marker.startsWith(tail))) continue;
      if (closer === undefined) this.#held = tail;
      else this.#block = undefined;
      this.#emit(kind, text.slice(0, at));
      if (closer === undefined) return '';
      // A model may open its answer without closing its reasoning.
      return BLOCKS.some(({ opener }) => opener === closer) ? tail : tail.slice(closer.length);
    }
    this.#emit(kind, text);
    return '';
  }
}
