import type { AnswerEvent } from '../../core/events.ts';
import { asString } from '../../core/json.ts';
import { isInstruction } from '../../core/messages.ts';
import { isTextPart, type Part } from '../../core/parts.ts';
import type { UiChunk } from '../../sessions/ui-transcript.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Sessions } from '../../store/sessions.ts';
import { EventChunks } from './event-chunks.ts';
import { MessageBuilder } from './message-builder.ts';
import { toUiMessages, type UiMessage } from './messages.ts';
import { answerChunks, type CallAnswer, fillOutline, noteOf } from './turn-note.ts';

/** A question's run and the runs that continue its reply, oldest first. */
export type Exchange = RunRecord[];

const TURNS_PER_READ = 50;
/** The id of a message that came by another door: its run's id, and its place in the run's input. */
const DERIVED_ID = /^([\da-f]{24})-\d+$/;

export function runIdIn(messageId: string): string | undefined {
  return DERIVED_ID.exec(messageId)?.[1];
}

/** A session's exchanges before a turn, newest first. */
export async function* exchangesOf(
  sessions: Sessions,
  userId: string,
  sessionId: string,
  before?: number,
): AsyncGenerator<Exchange, void> {
  let runs: RunRecord[] = [];
  // Most callers want only the last exchange, so the first read is small.
  for (let limit = 2; before === undefined || before > 1; limit = TURNS_PER_READ) {
    const page = await sessions.turns(userId, sessionId, limit, before);
    before = page[0]?.turn ?? 0;
    for (const run of page.reverse()) {
      runs.push(run);
      if (continues(run)) continue;
      yield runs.reverse();
      runs = [];
    }
  }
  if (runs.length > 0) yield runs.reverse();
}

/** Whether a run adds to the reply before it. */
export function continues(run: RunRecord): boolean {
  const { question, answers } = noteOf(run);
  if (question || answers) return !question;
  return run.input.every((message) => message.role === 'tool' || isInstruction(message));
}

/** An exchange as `useChat` holds it. What a run under way has written is left out: resuming brings it. */
export class ExchangeView {
  readonly asked: UiMessage[];
  /** The ids of the calls whose results came from the client. */
  readonly ranInClient = new Set<unknown>();
  #reply: MessageBuilder;

  constructor(exchange: Exchange) {
    const first = exchange[0] as RunRecord;
    this.asked = continues(first) ? [] : askedIn(first);
    this.#reply = new MessageBuilder({ id: first.id, role: 'assistant', parts: [] });
    for (const run of exchange) {
      if (continues(run)) this.#addAnswers(run);
      for (const chunk of (run.uiOutput as UiChunk[] | null) ?? this.#chunksOf(run)) this.#reply.add(chunk);
    }
  }

  get reply(): UiMessage {
    return this.#reply.message;
  }

  get hasReply(): boolean {
    return this.reply.parts.some(({ type }) => type !== 'step-start');
  }

  get messages(): UiMessage[] {
    return this.hasReply ? [...this.asked, this.reply] : this.asked;
  }

  callOf(id: unknown): UiMessage['parts'][number] | undefined {
    return this.#reply.callOf(id);
  }

  answer(answers: CallAnswer[], input: RunRecord['input']): void {
    // A decision that came too late failed its run, and changes nothing.
    const isInTime = ({ id, decision }: CallAnswer): boolean =>
      decision === undefined || /^approval-/.test(asString(this.callOf(id)?.state));
    for (const chunk of answerChunks(answers.filter(isInTime), input)) this.#reply.add(chunk);
    for (const { id, form } of answers) if (form !== undefined && form !== 'reason') this.ranInClient.add(id);
  }

  #addAnswers(run: RunRecord): void {
    const { answers, continued } = noteOf(run);
    if (continued) {
      this.#reply = new MessageBuilder(continued);
      for (const { toolCallId } of continued.parts) this.ranInClient.add(toolCallId);
    }
    const results = run.input.filter(({ role }) => role === 'tool');
    this.answer(answers ?? results.map(({ tool_call_id }) => ({ id: asString(tool_call_id), form: 'json' })), results);
  }

  #chunksOf({ id, answer }: RunRecord): UiChunk[] {
    const chunks: UiChunk[] = [];
    const converter = new EventChunks(id, this.reply, (chunk) => chunks.push(chunk));
    for (const [index, part] of answer?.parts.entries() ?? []) converter.add(eventOf(part, index));
    converter.endTexts();
    return chunks;
  }
}

/** Instructions are left out: they may be the operator's, and a client would send them back as its own. */
function askedIn(run: RunRecord): UiMessage[] {
  const asked = toUiMessages(run.input, (index) => `${run.id}-${index}`).filter(({ role }) => role !== 'system');
  const { question } = noteOf(run);
  const input = run.input.findLast(({ role }) => role === 'user');
  if (question?.role !== 'user' || input === undefined) return asked;
  const place = asked.findLastIndex(({ role }) => role === 'user');
  return asked.with(place, { id: asked[place]?.id, ...fillOutline(question, input) });
}

function eventOf(part: Part, index: number): AnswerEvent {
  if (isTextPart(part)) return { ...part, part: String(index) } as AnswerEvent;
  return part.type === 'partial-call' ? { ...part, type: 'tool-delta', index } : part;
}
