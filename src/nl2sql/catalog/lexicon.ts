import type { Column, Database, Table } from './schema.ts';
import { termsOf } from './terms.ts';
import { LONGEST_WORD, stemOf, type Token, tokenize } from './tokens.ts';

/** A name, comment or alias, as the keys of its terms. */
export interface Label {
  tokenCount: number;
  singles: string[];
  pairs: string[];
  /** The stems inside its run-together words, such as `unit` and `price` in `unitprice`. */
  parts: string[];
}

/** Gives the labels of a database, table or column. */
export type Lexicon = (item: Database | Table | Column) => Label[];

const SHORTEST_PART = 3;

/** Schemas repeat themselves, so each distinct text is read once. */
export function createLexicon(databases: readonly Database[]): Lexicon {
  const tables = databases.flatMap((database) => database.tables);
  const texts = new Set([...databases, ...tables, ...tables.flatMap(({ columns }) => columns)].flatMap(textsOf));
  const tokensByText = new Map(Array.from(texts, (text) => [text, tokenize(text)]));
  const partsByWord = splitCompounds([...tokensByText.values()].flat());
  const labels = new Map<string, Label>();
  for (const [text, tokens] of tokensByText) {
    const parts = tokens.flatMap((token) => partsByWord.get(token.text) ?? []);
    const label: Label = { tokenCount: tokens.length, singles: [], pairs: [], parts };
    for (const term of termsOf(tokens)) (term.tokens.length === 1 ? label.singles : label.pairs).push(term.key);
    labels.set(text, label);
  }
  return (item) => textsOf(item).map((text) => labels.get(text) as Label);
}

function textsOf(item: Database | Table | Column): string[] {
  return 'db' in item ? [item.db, item.comment] : [item.name, item.comment, ...item.aliases];
}

/** Splits run-together words, with the schemas' own words as the dictionary. */
function splitCompounds(tokens: readonly Token[]): Map<string, string[]> {
  const words = tokens.filter(({ kind, isStop }) => kind === 'word' && !isStop);
  const stems = new Set(words.map(({ stem }) => stem));
  return new Map(Array.from(new Set(words.map(({ text }) => text)), (word) => [word, partsOf(word, stems)]));
}

/** The stems of the two known words that make up one such as `unitprice`, or none. */
function partsOf(word: string, knownStems: ReadonlySet<string>): string[] {
  if (word.length > LONGEST_WORD) return [];
  for (let at = word.length - SHORTEST_PART; at >= SHORTEST_PART; at--) {
    const parts = [word.slice(0, at), word.slice(at)].map(stemOf);
    if (parts.every((part) => knownStems.has(part))) return parts;
  }
  return [];
}
