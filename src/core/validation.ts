import { z } from 'zod';

/** A key may come from a request, so a message repeats only this much of it. */
const MAX_KEY_LENGTH = 64;

export const count = z.int().positive();
/** In milliseconds. `setTimeout` fires at once for a longer delay. */
export const duration = count.max(2 ** 31 - 1);
export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' });

/** Not `z.custom`: a union takes a failed custom check to mean that the value was meant for that branch. */
export function callback<T>(): z.ZodType<T, T> {
  return z.custom<T>().check(({ value: input, issues }) => {
    if (typeof input !== 'function')
      issues.push({ code: 'invalid_type', expected: 'function', input, message: 'must be a function' });
  });
}

type Issue = z.core.$ZodIssue;

/** The first thing that is wrong, as a sentence that starts with the field. It never quotes a value. */
export function firstIssue(issues: readonly Issue[], parent: PropertyKey[] = []): { field: string; message: string } {
  const issue = innermost(issues[0] as Issue);
  const field = [...parent, ...issue.path].map((key) => String(key).slice(0, MAX_KEY_LENGTH)).join('.');
  return { field, message: `${field || 'The top level'} ${complaintOf(issue)}` };
}

/** Follows a failed union into the branch that was meant: the one with the fewest issues, of those that reach a field. */
function innermost(issue: Issue): Issue {
  if (issue.code === 'unrecognized_keys') return { ...issue, path: [...issue.path, issue.keys[0] as string] };
  if (issue.code !== 'invalid_union') return issue;
  const meant = issue.errors
    .toSorted((a, b) => a.length - b.length)
    .map(([first]) => innermost(first as Issue))
    .find(({ path }) => path.length > 0);
  return meant ? { ...meant, path: [...issue.path, ...meant.path] } : issue;
}

function complaintOf(issue: Issue): string {
  if (issue.code === 'unrecognized_keys') return 'is not a known field';
  if (/^(?:must|needs|cannot|is) /.test(issue.message)) return issue.message;
  const expected = typesOf(issue);
  if (expected.includes(undefined))
    return `is not valid (${issue.message.replace(/^Invalid input:? ?/, '') || 'wrong type'})`;
  return issue.input === undefined ? 'is required' : `must be ${[...new Set(expected)].join(' or ')}`;
}

/** The types that would have been accepted, with `undefined` for a complaint that is not about a type. */
function typesOf(issue: Issue): (string | undefined)[] {
  if (issue.code === 'invalid_union' && issue.errors.length > 0)
    return issue.errors.flatMap(([first]) => typesOf(first as Issue));
  if (issue.code !== 'invalid_type') return [undefined];
  const type = { int: 'whole number', record: 'object' }[issue.expected as string] ?? issue.expected;
  return [`${/^[aeiou]/.test(type) ? 'an' : 'a'} ${type}`];
}
