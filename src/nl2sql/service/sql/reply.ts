import { withoutQuoted } from '../../engines/quoting.ts';
import { SqlExtractor } from './extractor.ts';
import { mayBeginStatement, surelyContinues } from './lines.ts';

// What can be told about a model's reply only once it has ended.

/** At the start of a line, or after the reply's first few words, as in "The query is: SELECT …". */
const LATE_START = /(?:^[ \t]{0,40}|(?<![\s\S])[^.,。，\n]{0,40}?(?:[:：>*] {0,4}`?|`))(?=select\s)/im;
const MAX_LATER_QUERIES = 20;

export function extract(reply: string, startsInSql = false): SqlExtractor {
  const extractor = new SqlExtractor(startsInSql);
  extractor.add(reply);
  extractor.end();
  return extractor;
}

/** A second look at a reply that streamed no SQL. It passes over prose such as "SELECT cannot delete rows". */
export function extractLate(reply: string): SqlExtractor | undefined {
  const head = reply.trimStart();
  const label = LATE_START.exec(head);
  if (label === null) return undefined;
  const start = label.index + label[0].length;
  const end = label[0].endsWith('`') ? head.indexOf('`', start) : -1;
  const found = extract(head.slice(start, end === -1 ? undefined : end), true);
  found.head = head.slice(0, start);
  return /\sfrom\s|^select [\d']/i.test(found.sql) && !/[。：]|[a-z]\.$/.test(withoutQuoted(found.sql))
    ? found
    : undefined;
}

/** Says why the SQL may be only a draft or a part of the answer, which the validator cannot see. */
export function doubtAbout({ head, sql, rest, isFenced }: SqlExtractor): string | undefined {
  if (rest.includes('</think>')) return `The SQL came from the model's reasoning. Set the model's thinkTags to "open".`;
  if (laterQueries(rest, isFenced).some((later) => !squeezed(sql).includes(squeezed(later)))) {
    return 'The model wrote more than one query';
  }
  if (isFenced) return undefined;
  const linesOf = (text: string): string[] => text.split('\n').map((line) => `${line.trim()}\n`);
  const beginsEarlier = linesOf(head).some((line) => /^[a-z(]/i.test(line) && mayBeginStatement(line));
  const goesOn =
    !sql.endsWith(';') &&
    linesOf(rest).some((line) => /^[A-Z]{2}|^(?:where|from|order|group|limit) /.test(line) && surelyContinues(line));
  return beginsEarlier || goesOn ? "The SQL cannot be told from the model's other words" : undefined;
}

function laterQueries(afterFirst: string, isFenced: boolean): string[] {
  const queries: string[] = [];
  for (let next = { rest: afterFirst, isFenced }; queries.length < MAX_LATER_QUERIES; ) {
    const found = extract(next.isFenced ? next.rest.replace(/^[`~]+/, '') : next.rest);
    if (found.sql === '') break;
    queries.push(found.sql);
    next = found;
  }
  // An explanation may quote a clause.
  return queries.filter((query) => mayBeginStatement(query.split('\n')[0] as string));
}

function squeezed(sql: string): string {
  return sql.replace(/[\s;]+/g, '').toLowerCase();
}
