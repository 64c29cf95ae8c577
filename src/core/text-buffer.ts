/** Joins pieces in batches: `+=` would keep some 50 bytes alive for every token. */
export class TextBuffer {
  #joined = '';
  #pieces: string[] = [];

  add(piece: string): void {
    if (this.#pieces.push(piece) === 256) this.toString();
  }

  toString(): string {
    if (this.#pieces.length === 0) return this.#joined;
    this.#joined += this.#pieces.join('');
    this.#pieces = [];
    return this.#joined;
  }
}
