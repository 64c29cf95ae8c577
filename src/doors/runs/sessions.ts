import { z } from 'zod';
import type { HistoryMessage, SessionHistory, SessionInfo, SessionList } from '../../core/relay-types.ts';
import { checkScope, notFound } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import { replyOf } from '../../sessions/history.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import { type Call, NO_CONTENT, type Reply, type Route, type Services } from '../door.ts';
import { idOf, validate } from '../fields.ts';

const LIMIT = 'must be a whole number from 1 to 200';
const CURSOR = 'must be the next_cursor of an earlier page';
const limit = z.coerce.number(LIMIT).int(LIMIT).min(1, LIMIT).max(200, LIMIT).default(50);
const listQuery = z.object({
  limit,
  cursor: z
    .string()
    .regex(/^\d{1,15}-(?:[\da-f]{2})+$/, CURSOR)
    .optional(),
});
const historyQuery = z.object({
  limit,
  cursor: z
    .string()
    .regex(/^\d{1,9}$/, CURSOR)
    .transform(Number)
    .optional(),
});

export function sessionRoutes({ relay }: Services): Route[] {
  const list = async ({ user, query }: Call): Promise<Reply> => {
    const { limit, cursor } = validate(listQuery, Object.fromEntries(query));
    const [time, hexId = ''] = cursor?.split('-') ?? [];
    const id = Buffer.from(hexId, 'hex').toString('ascii').replaceAll('\0', '');
    const found = await relay.sessions.list(user.id, limit + 1, cursor ? { updatedAt: Number(time), id } : undefined);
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
    call.reserve(turns.reduce((sum, { size }) => sum + size, 0));
    const messages = (await Promise.all(turns.map((run) => relay.withAnswer(run)))).flatMap(toMessages);
    const first = turns[0]?.turn ?? 1;
    const next_cursor = first > 1 ? String(first) : null;
    return { status: 200, json: { ...toSessionInfo(session), messages, next_cursor } satisfies SessionHistory };
  };

  const remove = async (call: Call): Promise<Reply> => {
    await relay.deleteSession(call.user.id, idOf(call, 'session'));
    return NO_CONTENT;
  };

  return [
    { method: 'GET', path: '/v1/sessions', parse: list },
    { method: 'GET', path: '/v1/sessions/:id', parse: history },
    { method: 'DELETE', path: '/v1/sessions/:id', parse: remove },
  ];
}

function toSessionInfo({ id, title, createdAt, updatedAt }: SessionRecord): SessionInfo {
  return { id, title, created_at: createdAt, updated_at: updatedAt };
}

function toMessages({ id, input, answer, status, model, error }: AnsweredRun): HistoryMessage[] {
  const reply = {
    ...replyOf(answer),
    reasoning: answer.reasoning,
    finish_reason: answer.finishReason,
    status,
    model,
    error,
  };
  return [...input, reply].map((message) => ({ ...message, run_id: id }));
}
