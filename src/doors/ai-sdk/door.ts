import { z } from 'zod';
import { clientCallsOf } from '../../core/parts.ts';
import { checkScope, notFound } from '../../runs/refusal.ts';
import type { AnsweredRun } from '../../runs/relay.ts';
import type { RunState } from '../../store/records.ts';
import { type Call, type Door, NO_CONTENT, type Reading, type Reply, type Services, type Start } from '../door.ts';
import { idOf, validate } from '../fields.ts';
import { continues, ExchangeView, exchangesOf } from './history.ts';
import { chunksOf } from './message-chunks.ts';
import type { UiMessage } from './messages.ts';
import { type ChunkReading, UiChunks } from './renderer.ts';
import { parseSubmission } from './submission.ts';

const RECENT_MS = 600_000;
/** A page of history ends with the exchange that takes it past this many stored characters. */
const PAGE_SIZE = 16 * 1024 * 1024;
const HEADERS = { 'x-vercel-ai-ui-message-stream': 'v1' };

const wholeNumber = z
  .string()
  .regex(/^\d{1,9}$/, 'must be a whole number')
  .transform(Number);
const historyQuery = z.object({ cursor: wholeNumber.optional() });
const resumeQuery = z.object({
  run_id: z.string().optional(),
  after: wholeNumber.default(0),
  /** The request whose response broke off. The two number their chunks differently. */
  of: z.enum(['post', 'get'], 'must be post or get').default('get'),
});

/** The AI SDK's UI message stream, for a stock `useChat`. A chat's id is its session's. */
export function aiSdkDoor(services: Services): Door {
  const { relay } = services;
  const lastRunOf = (call: Call): Promise<RunState | undefined> =>
    relay.sessions.lastRun(call.user.id, idOf(call, 'session'));

  const read = (run: RunState, reading: Partial<ChunkReading>): Reading => ({
    run,
    headers: HEADERS,
    renderer: new UiChunks({
      runId: run.id,
      continued: undefined,
      opening: [],
      after: 0,
      isWatching: run.status === 'running',
      onFinish: () => relay.markDelivered(run),
      ...reading,
    }),
  });

  const submit = async (call: Call): Promise<Start> => {
    const { start, continued } = await parseSubmission(call, services);
    return { start, read: (run) => read(run, { continued }) };
  };

  /** The reply as it stood when a run began to add to it. */
  const replyBefore = async (run: AnsweredRun): Promise<ExchangeView | undefined> => {
    if (!continues(run)) return undefined;
    const { value: earlier } = await exchangesOf(relay.sessions, run.userId, run.sessionId, run.turn).next();
    return new ExchangeView([
      ...(earlier ?? []).filter(({ scope }) => scope === null),
      { ...run, answer: null, uiOutput: null },
    ]);
  };

  const resume = async (call: Call): Promise<Reading | Reply> => {
    const { run_id: named, after, of } = validate(resumeQuery, Object.fromEntries(call.query));
    const state =
      named === undefined ? await lastRunOf(call) : await relay.findRun(call.user, idOf({ ...call, id: named }, 'run'));
    checkScope(call.user, state?.scope ?? null);
    if (state === undefined || (named === undefined && !state.hasLog)) return NO_CONTENT;
    if (state.sessionId !== call.id) throw notFound('run');
    const run = await relay.getRun(call.user, state.id);
    if (named === undefined && run.status === 'completed' && !mayBeUnseen(run)) return NO_CONTENT;
    const before = await replyBefore(run);
    // A client that resumes builds its message from nothing. One that posted the message still has it.
    const opening = before && of === 'get' ? chunksOf(before.reply, before.ranInClient) : [];
    return read(state, { continued: before?.reply, opening, after, ...(named !== undefined && { isWatching: true }) });
  };

  const history = async (call: Call): Promise<Reply> => {
    const { cursor } = validate(historyQuery, Object.fromEntries(call.query));
    const groups: UiMessage[][] = [];
    let size = 0;
    let oldestTurn = 0;
    let next_cursor: string | null = null;
    for await (const runs of exchangesOf(relay.sessions, call.user.id, idOf(call, 'session'), cursor)) {
      if (size > PAGE_SIZE) {
        next_cursor = String(oldestTurn);
        break;
      }
      for (const run of runs) {
        checkScope(call.user, run.scope);
        size += run.size;
      }
      call.reserve(size);
      oldestTurn = runs[0]?.turn ?? 0;
      groups.push(new ExchangeView(runs).messages);
    }
    return { status: 200, json: { messages: groups.reverse().flat(), next_cursor } };
  };

  const stop = async (call: Call): Promise<Reply> => {
    const run = await lastRunOf(call);
    const named = call.query.get('run_id');
    if (run && (!named || named === run.id)) await relay.stop(run);
    return NO_CONTENT;
  };

  return {
    // `useChat` shows the body as its error's message.
    errorShape: ({ message }) => message,
    routes: [
      { method: 'POST', path: '/api/chat', body: {}, parse: submit },
      { method: 'GET', path: '/api/chat/:id', allowCookie: true, parse: history },
      { method: 'GET', path: '/api/chat/:id/stream', allowCookie: true, parse: resume },
      { method: 'POST', path: '/api/chat/:id/stop', parse: stop },
    ],
  };
}

/**
 * After a 204, a client that saw half an answer takes that for the whole. A dead connection accepts writes, so a
 * recent answer is sent again even if it went out, unless that would make the client run its tools again.
 */
function mayBeUnseen({ wasDelivered, endedAt, answer }: AnsweredRun): boolean {
  return !wasDelivered || (clientCallsOf(answer.parts).length === 0 && Date.now() - (endedAt ?? 0) < RECENT_MS);
}
