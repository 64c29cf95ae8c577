import { elementsOf } from './elements.ts';
import { patchChildren } from './patch.ts';
import { cutSection, MAX_SECTION_LENGTH } from './sections.ts';
import { htmlOfBlocks } from './syntax.ts';

/** The limit for one frame's drawing, so that a long stored answer does not freeze the page. */
const SECTIONS_PER_FRAME = 2;

interface Block {
  html: string;
  nodeCount: number;
}

/** Draws a growing text into an element. Only its last section is ever drawn again. */
export class Painter {
  readonly #root: HTMLElement;
  readonly #pieces: readonly string[];
  readonly #copyLabel: string;
  #piecesTaken = 0;
  #unfinished = '';
  #section = document.createElement('div');
  #blocks: Block[] = [];
  #frame: number | undefined = undefined;

  /** `pieces` may grow, and must not otherwise change. */
  constructor(root: HTMLElement, pieces: readonly string[], copyLabel: string) {
    this.#root = root;
    this.#pieces = pieces;
    this.#copyLabel = copyLabel;
    root.replaceChildren(this.#section);
  }

  update(): void {
    if (this.#frame === undefined && this.#piecesTaken < this.#pieces.length) this.#paint();
  }

  close(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame);
  }

  #paint(): void {
    this.#frame = undefined;
    for (let count = 0; count < SECTIONS_PER_FRAME; count++) {
      this.#takePieces();
      if (this.#unfinished.length <= MAX_SECTION_LENGTH) {
        this.#draw(this.#unfinished);
        return;
      }
      const [section, rest] = cutSection(this.#unfinished);
      this.#draw(section);
      this.#unfinished = rest;
      this.#section = this.#root.appendChild(document.createElement('div'));
      this.#blocks = [];
    }
    this.#frame = requestAnimationFrame(() => this.#paint());
  }

  #takePieces(): void {
    while (this.#unfinished.length <= MAX_SECTION_LENGTH && this.#piecesTaken < this.#pieces.length) {
      this.#unfinished += this.#pieces[this.#piecesTaken++]?.replaceAll('\r', '');
    }
  }

  /** Only the blocks from the first one that changed are sanitised again. */
  #draw(source: string): void {
    const wanted = htmlOfBlocks(source);
    const firstChange = this.#blocks.findIndex(({ html }, index) => html !== wanted[index]);
    if (firstChange !== -1) this.#blocks.length = firstChange;
    const keptNodes = this.#blocks.reduce((sum, { nodeCount }) => sum + nodeCount, 0);
    const changed = wanted.slice(this.#blocks.length);
    const fresh = elementsOf(changed, this.#copyLabel);
    for (const [index, html] of changed.entries()) this.#blocks.push({ html, nodeCount: fresh[index]?.length ?? 0 });
    patchChildren(this.#section, fresh.flat(), keptNodes);
  }
}
