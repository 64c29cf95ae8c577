// Tells a line of SQL from a line of prose, in a model's reply that has no code fence.

const VERBS =
  'select|with|values|insert|update|delete|replace|merge|create|alter|drop|truncate|grant|revoke|pragma|attach|vacuum|copy|call|explain|begin|commit|set';
const CLAUSES =
  'select|from|where|join|inner|left|right|full|cross|on|and|or|group|order|having|limit|offset|union|intersect|except|case|when|then|else|end';

/** Prose capitalises its first word, and SQL writes it all in one case. */
const inOneCase = (words: string): string => `(?:${words}|${words.toUpperCase()})`;

const STATEMENT = new RegExp(`^\\s*(?:--[^-]|/\\*|[(\\s]*(?:${VERBS})\\b)`, 'i');
const SURE_STATEMENT = new RegExp(
  `^\\s*(?:${inOneCase('select')}\\s+(?:(?:distinct|DISTINCT)\\s+)?(?:[*(]|[^\\s(,]+(?:[(,]|\\s+(?:as|AS|from|FROM)\\s))` +
    `|${inOneCase('with')}\\s+(?:\\S+\\s+){1,2}${inOneCase('as')}\\s*\\()`,
);
const SURE_CLAUSE = new RegExp(`^(?:[ \\t]+[^\\s*-]|[(),]|${inOneCase(CLAUSES)}\\s)`);

const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|--.*|\/\*.*/g;
const PROSE =
  /[，。：！？；]|[.:!?]\s*$|^\s*(?:\*\*|#+ |> |\d+\. |[A-Z][a-z]+:)|^\s*(?!Select\b.*\b[fF]rom\b)[A-Z][a-z]+(?:'[a-z]+)?,?(?: [a-z]+){2}/;
/** After a blank line, less is needed. */
const PARAGRAPH = /^(?:[-*] |[A-Z][a-z]|[^\0-\x7f])/;

/** Whether the start of a line leaves no doubt that a statement begins with it. */
export function surelyBeginsStatement(start: string): boolean {
  return SURE_STATEMENT.test(start);
}

export function beginsStatement(line: string): boolean {
  return STATEMENT.test(line) && (surelyBeginsStatement(line) || !isProse(line));
}

/** Whether the start of a line leaves no doubt that it belongs to the statement above. */
export function surelyContinues(start: string): boolean {
  return SURE_CLAUSE.test(start);
}

export function continues(line: string, followsBlankLine: boolean): boolean {
  if (/^\s*(?:---+|\*\*\*+)\s*$/.test(line)) return false;
  // To drop a clause would give a query that runs, and is wrong.
  if (new RegExp(`^\\s*(?:${CLAUSES})\\s`, 'i').test(line)) return !/[，。：]|[.:]\s*$/.test(withoutQuoted(line));
  return !isProse(line) && !(followsBlankLine && PARAGRAPH.test(line));
}

function isProse(line: string): boolean {
  return PROSE.test(withoutQuoted(line));
}

function withoutQuoted(line: string): string {
  return line.replace(QUOTED_OR_COMMENT, 'x');
}
