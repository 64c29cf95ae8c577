import { z } from 'zod';

export const count = z.int().positive();
/** A timer cannot wait longer. */
export const duration = count.max(2 ** 31 - 1);
export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' });

export function callback<T>(): z.ZodType<T, T> {
  return z.custom<T>((value) => typeof value === 'function', 'must be a function');
}

/** The first thing that is wrong, as a sentence that starts with the field. It never quotes a value. */
export function firstIssue(
  issues: readonly z.core.$ZodIssue[],
  parent: PropertyKey[] = [],
): { field: string; message: string } {
  const issue = issues[0] as z.core.$ZodIssue;
  const path = [...parent, ...issue.path];
  if (issue.code === 'invalid_union') {
    // The branch that got furthest is the one that was meant.
    const meant = issue.errors.find(
      ([first]) => first && (first.path.length > 0 || first.code === 'unrecognized_keys'),
    );
    if (meant) return firstIssue(meant, path);
  }
  if (issue.code === 'unrecognized_keys') path.push((issue.keys[0] as string).slice(0, 64));
  const field = path.map(String).join('.');
  return { field, message: `${field || 'The top level'} ${complaintOf(issue)}` };
}

function complaintOf(issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys') return 'is not a known field';
  if (/^(?:must|needs|cannot|is) /.test(issue.message)) return issue.message;
  if (issue.code !== 'invalid_type')
    return `is not valid (${issue.message.replace(/^Invalid input:? ?/, '') || 'wrong type'})`;
  if (issue.input === undefined) return 'is required';
  const expected = { int: 'whole number', record: 'object' }[issue.expected as string] ?? issue.expected;
  return `must be ${/^[aeiou]/.test(expected) ? 'an' : 'a'} ${expected}`;
}
