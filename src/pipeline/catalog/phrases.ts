import { type Token, tokenize } from './tokens.ts';

export interface PhraseMatch<Value> {
  tokens: Token[];
  values: readonly Value[];
}

/** Finds known phrases inside a question, however their words are joined, and never in part of an identifier. */
export class Phrases<Value> {
  readonly #values = new Map<string, Value[]>();
  readonly #form: 'text' | 'stem';
  #longest = 0;

  /** With `stem`, a phrase is also found in its inflected forms. */
  constructor(form: 'text' | 'stem') {
    this.#form = form;
  }

  add(phrase: string, value: Value): void {
    const key = tokenize(phrase).reduce((start, token) => this.#extend(start, token), '');
    const values = this.#values.get(key);
    if (values) values.push(value);
    else this.#values.set(key, [value]);
    this.#longest = Math.max(this.#longest, key.length);
  }

  find(tokens: readonly Token[]): PhraseMatch<Value>[] {
    const matches: PhraseMatch<Value>[] = [];
    for (const [start, { gap }] of tokens.entries()) {
      if (gap === 'joint') continue;
      let key = '';
      for (let end = start; end < tokens.length && key.length < this.#longest; end++) {
        key = this.#extend(key, tokens[end] as Token);
        const values = this.#values.get(key);
        if (values && tokens[end + 1]?.gap !== 'joint') matches.push({ tokens: tokens.slice(start, end + 1), values });
      }
    }
    return matches;
  }

  #extend(key: string, token: Token): string {
    return `${key}${key && token.gap === 'punctuation' ? '.' : ''}${token[this.#form]}`;
  }
}
