import type { TextKind } from '../core/events.ts';

/** What a snapshot changes: text to append, all the text anew, or nothing that fits the text so far. */
export type Change = { added: string } | { rewritten: string } | undefined;

/** Turns snapshots, each of which holds all the text so far, into pieces. */
export class Snapshots {
  readonly #seen: Record<TextKind, string> = { text: '', reasoning: '', refusal: '' };
  readonly #unfinished: Record<TextKind, string> = { text: '', reasoning: '', refusal: '' };

  changeOf(kind: TextKind, snapshot: string): Change {
    // A server that decodes all its tokens each time shows U+FFFD until a character's last token has come.
    let end = snapshot.length;
    while (snapshot[end - 1] === '\ufffd') end--;
    this.#unfinished[kind] = snapshot.slice(end);
    const text = snapshot.slice(0, end);
    const seen = this.#seen[kind];
    if (text === '') return { added: '' };
    this.#seen[kind] = text;
    if (text.startsWith(seen)) return { added: text.slice(seen.length) };
    if (text[0] !== seen[0]) return undefined;
    // Only the answer's text can be taken back.
    return kind === 'text' ? { rewritten: text } : { added: text.slice(seen.length) };
  }

  /** What the last snapshot ended with that no later one completed. */
  rest(kind: TextKind): string {
    return this.#unfinished[kind];
  }
}
