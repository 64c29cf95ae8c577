import type { PhraseMatch, Phrases } from './phrases.ts';
import type { SearchIndex } from './search-index.ts';
import { isWord, termsOf } from './terms.ts';
import { isHan, type Token, tokenize } from './tokens.ts';

/** A question, read against one index. */
export interface Query {
  /** The question's own tokens, without what the glossary adds. */
  tokens: Token[];
  /** The tokens that belong to a word or a name in the index. If there are none, no table is relevant. */
  matched: Set<Token>;
  /** The keys of its terms, with those from the glossary. */
  keys: Set<string>;
  /** For each table name in the question, the tables that bear it. */
  namesakes: (readonly number[])[];
}

/** The share of matched words at or below which a match is weak. Low, because a question's values match no schema. */
const WEAK_SHARE = 0.15;

export function readQuestion(question: string, index: SearchIndex, glossary: Phrases<Token[]>): Query {
  const tokens = tokenize(question);
  const glosses = glossary.find(tokens);
  const expanded = [tokens, ...new Set(glosses.flatMap(({ values }) => values))].flat();
  const terms = termsOf(expanded);
  const names = withoutFragments(index.tableNames.find(expanded));
  const words = terms.filter((term) => isWord(term) && index.tableTerms.has(term.key));
  const matched = new Set([...words, ...names].flatMap((match) => match.tokens));
  for (const gloss of glosses)
    if (gloss.values.flat().some((token) => matched.has(token))) for (const token of gloss.tokens) matched.add(token);
  return {
    tokens,
    matched,
    keys: new Set(terms.map(({ key }) => key)),
    namesakes: [...new Set(names.map(({ values }) => values))],
  };
}

/** Drops a Chinese table name found inside a longer one, as 订单 in 订单明细. In `order_items`, the underscore prevents this. */
function withoutFragments(names: PhraseMatch<number>[]): PhraseMatch<number>[] {
  const longest = new Map<Token, number>();
  for (const { tokens } of names)
    for (const token of tokens) longest.set(token, Math.max(longest.get(token) ?? 0, tokens.length));
  return names.filter(({ tokens }) => tokens.some((token) => !isHan(token) || longest.get(token) === tokens.length));
}

export function isWeak({ tokens, matched }: Query): boolean {
  const telling = tellingTokens(tokens);
  return telling.filter((token) => matched.has(token)).length <= telling.length * WEAK_SHARE;
}

/** In a Chinese sentence, English words are mostly values, and that one of them matches says little about the rest. */
function tellingTokens(tokens: readonly Token[]): Token[] {
  const content = tokens.filter(({ isStop, kind }) => !isStop && kind !== 'number');
  const grammar = tokens.filter(({ isStop }) => isStop);
  const isChinese = content.some(isHan) && grammar.filter(isHan).length >= grammar.length / 2;
  return isChinese ? content.filter(isHan) : content;
}
