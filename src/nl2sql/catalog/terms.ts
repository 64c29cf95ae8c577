import { isHan, stemOf, type Token } from './tokens.ts';

/** What the index is keyed by: one token, or two in a row. */
export interface Term {
  key: string;
  tokens: [Token] | [Token, Token];
}

/**
 * Pairs stand in for Chinese words, so no segmenter or dictionary is needed.
 * Their keys have no gap, so "order items" and `orderitems` find each other.
 */
export function termsOf(tokens: readonly Token[]): Term[] {
  const terms: Term[] = [];
  for (const [at, token] of tokens.entries()) {
    const before = tokens[at - 1];
    if (!token.isStop) terms.push({ key: token.stem, tokens: [token] });
    if (before && isPair(before, token)) terms.push({ key: stemOf(before.text + token.text), tokens: [before, token] });
  }
  return terms;
}

function isPair(first: Token, second: Token): boolean {
  if (second.gap === 'punctuation' || (first.isStop && second.isStop)) return false;
  // A Chinese stop word may also be part of a longer word: 请 of 申请, 显示 of 显示器.
  return (isHan(first) && isHan(second)) || !(first.isStop || second.isStop);
}

/** A number, or a Han character alone or beside the particle 的, turns up by chance too often to count as a word. */
export function isWord({ tokens }: Term): boolean {
  return tokens.length === 1 ? tokens[0].kind === 'word' : tokens.every(({ text }) => text !== '的');
}
