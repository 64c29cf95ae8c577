import { withoutQuoted } from '../../engines/quoting.ts';

// Tells a line of SQL from a line of prose, where no code fence does. Each function takes a line with no indent.

const WRITE =
  /^(?:(?:insert|replace|merge) into|delete from|update \S+(?: set\b|\s*$)|(?:create|alter|drop) (?:table|view|index|schema|database|function|temp|unique|or replace|materialized)|truncate table)/i;
const VERB =
  /^[( ]*(?:select|with|values|insert|update|delete|replace|merge|create|alter|drop|truncate|grant|revoke|pragma|attach|vacuum|copy|call|explain|begin|commit|set)\b/i;
const CLAUSE =
  /^(?:select|from|where|join|inner|left|right|full|cross|on|using|and|or|not|in|as|between|like|group|order|asc|desc|nulls|having|window|limit|offset|fetch|union|intersect|except|case|when|then|else|end)\s/i;
/** A sentence may begin with "select" or "with" too, so these also look at what follows the word. */
const SELECT =
  /^\(*(?:SELECT|select)(?:\s*\n| +(?:(?:distinct|DISTINCT) +)?(?:[*(]|[^\s(,]+(?:[(,]| +(?:as|AS|from|FROM)\s)|[\w."]+\s*\n))/;
const WITH = /^with(?:\s*\n| (?:recursive )?[^\s(]+ ?(?:\([^)]*\))? ?as\s*[(\n])/i;

const PUNCTUATED = /[，。：！？；]|(?:\D\.|[:!?])\s*$/;
const WORDY = /^(?:\*\*|[A-Z][a-z]+:|[A-Z][a-z]+(?:'[a-z]+)?,?(?: [a-z]+){2})/;
/** After a blank line, a list marker, a capitalised word or a non-ASCII character is enough to mark prose. */
const PARAGRAPH = /^(?:[-*#>]+\s|\d+\. |[A-Z][a-z]|[^\0-\x7f])/;

/** Needs only the start of a line, so it can judge one that is still arriving. */
export function surelyBeginsStatement(start: string): boolean {
  return SELECT.test(start) || WITH.test(start) || WRITE.test(start);
}

/** Also needs only the start of a line. "From" and "Where" are left in doubt, since prose capitalises them so. */
export function surelyContinues(start: string): boolean {
  return /^[(),]/.test(start) || (CLAUSE.test(start) && !/^[A-Z][a-z]/.test(start));
}

export function mayBeginStatement(line: string): boolean {
  return /^(?:--[^-]|\/\*)/.test(line) || (VERB.test(line) && !PUNCTUATED.test(withoutQuoted(line)));
}

export function isProse(line: string, followsBlankLine: boolean): boolean {
  const bare = withoutQuoted(line);
  if (line.startsWith('---')) return /^-+\s*$/.test(line);
  // Strict here: taking a WHERE clause for prose would give a query that runs but is wrong.
  if (CLAUSE.test(line)) return PUNCTUATED.test(bare) && !/[=<>]/.test(bare);
  return PUNCTUATED.test(bare) || WORDY.test(bare) || (followsBlankLine && PARAGRAPH.test(bare));
}

/** Whether the SQL so far stops where a statement cannot: in a string, a comment, brackets or a list. */
export function isUnfinished(sql: string): boolean {
  const bare = withoutQuoted(`${sql}\0`);
  const isInComment = !bare.endsWith('\0') && !/--.*$/.test(sql.slice(sql.lastIndexOf('\n') + 1));
  return isInComment || /['"`]|,\s*\0$/.test(bare) || bare.split('(').length > bare.split(')').length;
}
