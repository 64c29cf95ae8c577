import { z } from 'zod';
import type { HistoryMessage, SessionHistory, SessionInfo, SessionList } from '../../core/relay-types.ts';
import { checkScope, notFound } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import { repliesOf } from '../../sessions/replies.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import { type Call, NO_CONTENT, type Reply, type Route, type Services } from '../door.ts';
import { idOf, validate } from '../fields.ts';
import { BAD_CURSOR, pageLimit } from './paging.ts';
import { usageReply } from './usage.ts';

const MAX_TITLE_LENGTH = 200;
const limit = pageLimit(50, 200);
const titleText = z.string().trim().max(MAX_TITLE_LENGTH, `must have at most ${MAX_TITLE_LENGTH} characters`);
const renameRequest = z.strictObject({ title: titleText.min(1, 'must not be empty') });
// Without this, a request for one session that lost its id on the way would erase them all.
const eraseQuery = z.strictObject({ all: z.literal('true', 'must be true, to erase all of your sessions') });
const listQuery = z.object({
  limit,
  search: titleText.optional(),
  cursor: z
    .string()
    .regex(/^\d{1,15}-(?:[\da-f]{2})+$/, BAD_CURSOR)
    .optional(),
});
const historyQuery = z.object({
  limit,
  cursor: z
    .string()
    .regex(/^\d{1,9}$/, BAD_CURSOR)
    .transform(Number)
    .optional(),
});

export function sessionRoutes({ relay }: Services): Route[] {
  const list = async ({ user, query }: Call): Promise<Reply> => {
    const { limit, cursor, search } = validate(listQuery, Object.fromEntries(query));
    const [time, hexId = ''] = cursor?.split('-') ?? [];
    const id = Buffer.from(hexId, 'hex').toString('ascii').replaceAll('\0', '');
    const after = cursor ? { updatedAt: Number(time), id } : undefined;
    const found = await (search
      ? relay.sessions.search(user.id, search, limit + 1, after)
      : relay.sessions.list(user.id, limit + 1, after));
    const last = found.length > limit ? found[limit - 1] : undefined;
    const next_cursor = last ? `${last.updatedAt}-${Buffer.from(last.id).toString('hex')}` : null;
    return {
      status: 200,
      json: { sessions: found.slice(0, limit).map(toSessionInfo), next_cursor } satisfies SessionList,
    };
  };

  const history = async (call: Call): Promise<Reply> => {
    const { user, query } = call;
    const { limit, cursor } = validate(historyQuery, Object.fromEntries(query));
    const session = await relay.sessions.get(user.id, idOf(call, 'session'));
    if (session === undefined) throw notFound('session');
    const turns = await relay.sessions.turns(user.id, session.id, limit, cursor);
    for (const { scope } of turns) checkScope(user, scope);
    // A reply's text is sent twice: as its content, and in its parts.
    call.reserve(2 * turns.reduce((sum, { size }) => sum + size, 0));
    const messages = (await Promise.all(turns.map((run) => relay.withAnswer(run)))).flatMap(toMessages);
    const first = turns[0]?.turn ?? 1;
    const next_cursor = first > 1 ? String(first) : null;
    return { status: 200, json: { ...toSessionInfo(session), messages, next_cursor } satisfies SessionHistory };
  };

  const rename = async (call: Call): Promise<Reply> => {
    const { title } = validate(renameRequest, call.body);
    const session = await relay.sessions.rename(call.user.id, idOf(call, 'session'), title);
    if (session === undefined) throw notFound('session');
    return { status: 200, json: toSessionInfo(session) };
  };

  const erase = async ({ user, query }: Call): Promise<Reply> => {
    validate(eraseQuery, Object.fromEntries(query));
    await relay.eraseUser(user.id);
    return NO_CONTENT;
  };

  const remove = async (call: Call): Promise<Reply> => {
    await relay.deleteSession(call.user.id, idOf(call, 'session'));
    return NO_CONTENT;
  };

  return [
    { method: 'GET', path: '/v1/sessions', parse: list },
    { method: 'GET', path: '/v1/sessions/:id', parse: history },
    { method: 'PATCH', path: '/v1/sessions/:id', body: { maxBytes: 4096 }, parse: rename },
    { method: 'DELETE', path: '/v1/sessions/:id', parse: remove },
    { method: 'DELETE', path: '/v1/sessions', parse: erase },
    { method: 'GET', path: '/v1/usage', parse: (call) => usageReply(relay.usage, call) },
  ];
}

function toSessionInfo({ id, title, createdAt, updatedAt }: SessionRecord): SessionInfo {
  return { id, title, created_at: createdAt, updated_at: updatedAt };
}

function toMessages({ id, input, answer, status, model, error }: AnsweredRun): HistoryMessage[] {
  const { parts, finishReason } = answer;
  const replies = repliesOf(answer);
  const outcome = { parts, finish_reason: finishReason, status, model, error };
  Object.assign(replies.findLast(({ role }) => role === 'assistant') ?? {}, outcome);
  return [...input, ...replies].map((message) => ({ ...message, run_id: id }));
}
