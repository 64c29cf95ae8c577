import { z } from 'zod';

export const BAD_CURSOR = 'must be the next_cursor of an earlier page';

/** The `limit` of a query: how many items a page may hold. */
export function pageLimit(usual: number, max: number): z.ZodType<number> {
  const rule = `must be a whole number from 1 to ${max}`;
  return z.coerce.number(rule).int(rule).min(1, rule).max(max, rule).default(usual);
}
