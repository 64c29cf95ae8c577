import { z } from 'zod';
import type { HistoryMessage, SessionHistory, SessionInfo, SessionList } from '../../core/relay-types.ts';
import { checkScope, notFound } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import { replyOf } from '../../sessions/history.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { App, Services } from '../../server/context.ts';
import { validate } from '../../server/request-body.ts';
import { idParam } from '../fields.ts';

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

export function mountSessions(app: App, { relay, userOf }: Services): void {
  app.get('/v1/sessions', async (c) => {
    const user = await userOf(c);
    const { limit, cursor } = validate(listQuery, c.req.query());
    const [time, hexId = ''] = cursor?.split('-') ?? [];
    const id = Buffer.from(hexId, 'hex').toString('ascii').replaceAll('\0', '');
    const found = await relay.sessions.list(user.id, limit + 1, cursor ? { updatedAt: Number(time), id } : undefined);
    const last = found.length > limit ? found[limit - 1] : undefined;
    const next_cursor = last ? `${last.updatedAt}-${Buffer.from(last.id).toString('hex')}` : null;
    return c.json({ sessions: found.slice(0, limit).map(toSessionInfo), next_cursor } satisfies SessionList);
  });

  app.get('/v1/sessions/:id', async (c) => {
    const user = await userOf(c);
    const { limit, cursor } = validate(historyQuery, c.req.query());
    const session = await relay.sessions.get(user.id, idParam(c, 'session'));
    if (session === undefined) throw notFound('session');
    const turns = await relay.sessions.turns(user.id, session.id, limit, cursor);
    for (const { scope } of turns) checkScope(user, scope);
    const messages = (await Promise.all(turns.map((run) => relay.withAnswer(run)))).flatMap(toMessages);
    const first = turns[0]?.turn ?? 1;
    const next_cursor = first > 1 ? String(first) : null;
    return c.json({ ...toSessionInfo(session), messages, next_cursor } satisfies SessionHistory);
  });

  app.delete('/v1/sessions/:id', async (c) => {
    await relay.deleteSession((await userOf(c)).id, idParam(c, 'session'));
    return c.body(null, 204);
  });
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
