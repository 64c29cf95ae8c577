import { type Token, tokenize } from './tokens.ts';

export interface PhraseMatch<Value> {
  tokens: Token[];
  values: readonly Value[];
}

/** Finds known phrases inside a question, however their words are joined, and never in part of an identifier. */
export class Phrases<Value> {
  readonly #values = new Map<string, Value[]>();
  readonly #form: 'text' | 'stem';
  /** By first character, the length of the longest key, which is how far a search need look. */
  readonly #reach = new Map<string, number>();

  /** With `stem`, a phrase is also found in its inflected forms. */
  constructor(form: 'text' | 'stem') {
    this.#form = form;
  }

  add(phrase: string, value: Value): void {
    const key = tokenize(phrase).reduce((start, token) => this.#extend(start, token), '');
    const values = this.#values.get(key);
    if (values) values.push(value);
    else this.#values.set(key, [value]);
    this.#reach.set(key.charAt(0), Math.max(this.#reachOf(key), key.length));
  }

  find(tokens: readonly Token[]): PhraseMatch<Value>[] {
    const matches: PhraseMatch<Value>[] = [];
    for (const [start, first] of tokens.entries()) {
      if (first.gap === 'joint') continue;
      const reach = this.#reachOf(first[this.#form]);
      let key = '';
      for (let end = start; end < tokens.length && key.length < reach; end++) {
        key = this.#extend(key, tokens[end] as Token);
        const values = this.#values.get(key);
        if (values && tokens[end + 1]?.gap !== 'joint') matches.push({ tokens: tokens.slice(start, end + 1), values });
      }
    }
    return matches;
  }

  #reachOf(key: string): number {
    return this.#reach.get(key.charAt(0)) ?? 0;
  }

  #extend(key: string, token: Token): string {
    return `${key}${key && token.gap === 'punctuation' ? '.' : ''}${token[this.#form]}`;
  }
}
