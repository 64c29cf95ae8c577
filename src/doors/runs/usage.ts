import { z } from 'zod';
import type { UsageOptions, UsageReport } from '../../core/relay-types.ts';
import { LOCAL_USER, type User } from '../../core/user.ts';
import { Refusal } from '../../runs/refusal.ts';
import type { UsageKey, UsageLedger } from '../../store/usage.ts';
import type { Call, Reply } from '../door.ts';
import { validate } from '../fields.ts';
import { BAD_CURSOR, pageLimit } from './paging.ts';

/** Grants everyone's usage. It has no slash, so no catalog's scope can be the same. */
const USAGE_SCOPE = 'tokenwire:usage';

const day = z.iso.date('must be a day such as 2027-01-31');
/** PostgreSQL refuses NUL and lone surrogates. */
const name = z.string().regex(/^[^\0\p{Cs}]+$/u, 'must not be empty, or hold a NUL or half a character');
const key = z.object({ day, user_id: name, model: name });
const cursor = z.string().transform((text, context): UsageKey => {
  try {
    return key.parse(JSON.parse(Buffer.from(text, 'base64url').toString()));
  } catch {
    context.issues.push({ code: 'custom', message: BAD_CURSOR, input: text });
    return z.NEVER;
  }
});
const filters = {
  model: name.optional(),
  from: day.optional(),
  to: day.optional(),
  limit: pageLimit(1000, 1000),
  cursor: cursor.nullish(),
};
// Strict, because a misspelt filter would give other rows than were meant, and someone would be billed for them.
const usageOptions = z.strictObject({ userId: name.optional(), ...filters });
const usageQuery = z.strictObject({ user_id: name.optional(), ...filters });

/** A page of usage for the application's own code, which may see everyone's. */
export async function usageReport(ledger: UsageLedger, options: UsageOptions = {}): Promise<UsageReport> {
  return pageOf(ledger, validate(usageOptions, options));
}

export async function usageReply(ledger: UsageLedger, { user, query }: Call): Promise<Reply> {
  const { user_id, ...options } = validate(usageQuery, Object.fromEntries(query));
  const userId = seesEveryone(user) ? user_id : user.id;
  if (user_id !== undefined && user_id !== userId) {
    throw new Refusal('forbidden', `Another user's usage needs the scope ${USAGE_SCOPE}`);
  }
  return { status: 200, json: await pageOf(ledger, { ...options, userId }) };
}

/** `scopes: 'all'` is not enough: it grants all catalogs, and applications give it to ordinary users. */
function seesEveryone(user: User): boolean {
  return user === LOCAL_USER || (Array.isArray(user.scopes) && user.scopes.includes(USAGE_SCOPE));
}

async function pageOf(ledger: UsageLedger, options: z.output<typeof usageOptions>): Promise<UsageReport> {
  const { limit, cursor, ...filter } = options;
  const found = await ledger.list(filter, limit + 1, cursor ?? undefined);
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { usage: found.slice(0, limit), next_cursor: last ? cursorAfter(last) : null };
}

function cursorAfter({ day, user_id, model }: UsageKey): string {
  return Buffer.from(JSON.stringify({ day, user_id, model })).toString('base64url');
}
