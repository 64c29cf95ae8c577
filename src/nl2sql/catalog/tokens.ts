import { stemmer } from 'stemmer';
import { CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS } from './stop-words.ts';

/** A word, a number or one Han character. */
export interface Token {
  /** In lower case. */
  text: string;
  stem: string;
  kind: 'word' | 'number' | 'han';
  /** Whether it is a stop word, or part of one. */
  isStop: boolean;
  /** What parts it from the token before: a joint inside an identifier, a word boundary, or punctuation. */
  gap: 'joint' | 'boundary' | 'punctuation';
}

const RUN = /(\p{sc=Han}+)|(\p{N}+)|(?:(?!\p{sc=Han})[\p{L}\p{M}])+/gu;
// Where camel case splits: order|Items and HTTP|Server, but not before the plural in userIDs.
const HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}(?!s(?!\p{Ll}))\p{Ll})/u;
// No language piles 30 accents on a letter, and normalising such a pile takes quadratic time.
const PILED_ACCENTS = /\p{Grapheme_Extend}{30,}/gu;
const HAN_PIECE = new RegExp(`${[...CHINESE_STOP_WORDS].sort((a, b) => b.length - a.length).join('|')}|.`, 'gu');
/** A longer run of letters is left whole: stemming or splitting it would take more than linear time. */
export const LONGEST_WORD = 40;

export function tokenize(input: string): Token[] {
  const text = input.replace(PILED_ACCENTS, '').normalize('NFKC');
  const tokens: Token[] = [];
  let end = 0;
  for (const { 0: run, 1: han, 2: digits, index } of text.matchAll(RUN)) {
    const found = han ? hanTokens(run) : run.split(HUMP).map((word) => wordToken(word, digits ? 'number' : 'word'));
    const first = found[0] as Token;
    first.gap = gapOf(tokens.at(-1), text.slice(end, index), first);
    for (const token of found) tokens.push(token);
    end = index + run.length;
  }
  return tokens;
}

export function isHan({ kind }: Token): boolean {
  return kind === 'han';
}

export function stemOf(word: string): string {
  return word.length > LONGEST_WORD ? word : stemmer(word);
}

function gapOf(before: Token | undefined, between: string, after: Token): Token['gap'] {
  if (!before || /[^\s_-]/.test(between)) return 'punctuation';
  // Chinese is written without spaces, so a word may end at any character.
  return isHan(before) || isHan(after) || /[^_]/.test(between) ? 'boundary' : 'joint';
}

function hanTokens(run: string): Token[] {
  return (run.match(HAN_PIECE) ?? []).flatMap((piece) => {
    const isStop = CHINESE_STOP_WORDS.has(piece);
    return Array.from(piece, (text): Token => ({ text, stem: text, kind: 'han', isStop, gap: 'boundary' }));
  });
}

function wordToken(word: string, kind: Token['kind']): Token {
  const text = word.toLowerCase();
  return { text, stem: stemOf(text), kind, isStop: ENGLISH_STOP_WORDS.has(text), gap: 'joint' };
}
