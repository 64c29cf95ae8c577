import type { Token } from './terms.ts';

export interface PhraseMatch<Value> {
  tokens: Token[];
  values: Value[];
}

interface Node<Value> {
  next?: Map<string, Node<Value>>;
  values?: Value[];
}

/** A trie that finds known phrases inside a question. */
export class Phrases<Value> {
  readonly #root: Node<Value> = {};

  add(phrase: readonly Token[], value: Value): void {
    let node = this.#root;
    for (const { stem } of phrase) {
      node.next ??= new Map();
      const child = node.next.get(stem) ?? {};
      node.next.set(stem, child);
      node = child;
    }
    node.values ??= [];
    node.values.push(value);
  }

  find(tokens: readonly Token[]): PhraseMatch<Value>[] {
    const matches: PhraseMatch<Value>[] = [];
    for (let start = 0; start < tokens.length; start++) {
      let node: Node<Value> | undefined = this.#root;
      for (let end = start; node && end < tokens.length; end++) {
        node = node.next?.get((tokens[end] as Token).stem);
        if (node?.values) matches.push({ tokens: tokens.slice(start, end + 1), values: node.values });
      }
    }
    return matches;
  }
}
