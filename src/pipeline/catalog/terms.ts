import { stemmer } from 'stemmer';
import { CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS } from './stop-words.ts';

/** A word, a number or one Han character. */
export interface Token {
  /** In lower case. */
  text: string;
  stem: string;
  kind: 'word' | 'number' | 'han';
  isStop: boolean;
  /** What parts it from the token before: nothing but an identifier's joint, spaces, or punctuation. */
  gap: 'joint' | 'space' | 'break';
}

/** What the index is keyed by: one token, or two in a row. */
export interface Term {
  key: string;
  tokens: Token[];
}

const HAN = /\p{sc=Han}/u;
const RUN = /\p{sc=Han}+|\p{N}+|(?:(?!\p{sc=Han})[\p{L}\p{M}])+/gu;
// orderItems and HTTPServer have a hump; the plural in userIDs has none.
const HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}(?!s(?!\p{Ll}))\p{Ll})/u;
const HAN_PIECE = new RegExp(`${[...CHINESE_STOP_WORDS].sort((a, b) => b.length - a.length).join('|')}|.`, 'gu');

export function tokenize(input: string): Token[] {
  const text = input.normalize('NFKC');
  const tokens: Token[] = [];
  let end = 0;
  for (const { 0: run, index } of text.matchAll(RUN)) {
    const gap = tokens.length === 0 ? 'break' : gapOf(text.slice(end, index));
    for (const [at, token] of (HAN.test(run) ? hanTokens(run) : run.split(HUMP).map(wordToken)).entries()) {
      if (at === 0) token.gap = gap;
      tokens.push(token);
    }
    end = index + run.length;
  }
  return tokens;
}

function gapOf(between: string): Token['gap'] {
  if (/^_*$/.test(between)) return 'joint';
  return /^[\s_-]+$/.test(between) ? 'space' : 'break';
}

function hanTokens(run: string): Token[] {
  return (run.match(HAN_PIECE) ?? []).flatMap((piece) =>
    Array.from(
      piece,
      (text): Token => ({ text, stem: text, kind: 'han', isStop: CHINESE_STOP_WORDS.has(piece), gap: 'joint' }),
    ),
  );
}

function wordToken(word: string): Token {
  const text = word.toLowerCase();
  const kind = /^\p{N}/u.test(text) ? 'number' : 'word';
  return { text, stem: stemmer(text), kind, isStop: ENGLISH_STOP_WORDS.has(text), gap: 'joint' };
}

/**
 * Pairs stand in for Chinese words, so no segmenter is needed.
 * They are written without a gap, so "order items" also finds `orderitems`.
 */
export function termsOf(tokens: readonly Token[]): Term[] {
  const terms: Term[] = [];
  for (const [at, token] of tokens.entries()) {
    if (!token.isStop) terms.push({ key: token.stem, tokens: [token] });
    const before = tokens[at - 1];
    if (before && token.gap !== 'break' && !(before.isStop && token.isStop))
      terms.push({ key: stemmer(before.text + token.text), tokens: [before, token] });
  }
  return terms;
}
