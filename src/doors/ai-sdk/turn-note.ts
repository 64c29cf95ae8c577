import { asObject, asString } from '../../core/json.ts';
import { type Message, textOf } from '../../core/messages.ts';
import type { UiChunk } from '../../sessions/ui-transcript.ts';
import type { RunRecord } from '../../store/records.ts';
import { jsonOrText, type UiMessage, type UiPart, uiPartsOf } from './messages.ts';

/**
 * What this door keeps with a run: all of the client's message that the run's input has no place for. Texts, files and
 * results are in the input alone, so that they are stored once, and as `beforeRun` left them.
 */
export interface TurnNote {
  /** The user's message, with each text's length in place of the text, and without its files' URLs. */
  question?: UiMessage;
  /** The client's answers to the calls of the message that the run continues. */
  answers?: CallAnswer[];
  /** That message, if the session did not have it. */
  continued?: UiMessage;
  /** The hash of a continuing request's `Idempotency-Key`. */
  requestKey?: string;
}

export interface CallAnswer {
  id: string;
  /** How to read the call's message in the input: as a result that is JSON, a text or an error's, or as a reason. */
  form?: 'json' | 'text' | 'error' | 'reason';
  decision?: { approvalId: unknown; approved: boolean; reason?: string };
}

export function noteOf({ doorData }: RunRecord): TurnNote {
  return asObject(doorData?.chat);
}

export function outlineOf(question: UiMessage): UiMessage {
  const outline = (part: UiPart): UiPart => {
    if (part.type === 'text') return { ...part, text: asString(part.text).length };
    return part.type === 'file' ? { ...part, url: undefined } : part;
  };
  return { ...question, parts: question.parts.map(outline) };
}

/** The question as the client sent it. If the input no longer fits the outline, it has the input's parts. */
export function fillOutline(outline: UiMessage, input: Message): UiMessage {
  const parts = uiPartsOf(input);
  const text = textOf(input);
  const files = parts.filter(({ type }) => type === 'file');
  let [textEnd, fileCount] = [0, 0];
  const filled = outline.parts.map((part) => {
    if (part.type === 'file') return { ...part, url: files[fileCount++]?.url };
    if (part.type !== 'text') return part;
    const start = textEnd;
    textEnd += Number(part.text);
    return { ...part, text: text.slice(start, textEnd) };
  });
  const fits = textEnd === text.length && fileCount === files.length && filled.length > 0;
  return { ...outline, parts: fits ? filled : parts };
}

export function answerOf({ toolCallId, state, output, approval }: UiPart): CallAnswer {
  const id = asString(toolCallId);
  const { id: approvalId, approved, reason } = asObject(approval);
  const granted = approved === true ? { approvalId, approved, reason: asString(reason) || undefined } : undefined;
  if (state === 'output-error') return { id, form: 'error', decision: granted };
  if (state === 'output-available') return { id, form: asString(output) === '' ? 'json' : 'text', decision: granted };
  if (granted) return { id, decision: granted };
  return { id, ...(asString(reason) && { form: 'reason' }), decision: { approvalId, approved: false } };
}

/** The chunks that give a message the client's answers, whose texts are in `input`. */
export function* answerChunks(answers: CallAnswer[], input: Message[]): Generator<UiChunk, void> {
  const texts = new Map(input.map((message) => [message.tool_call_id, textOf(message)]));
  for (const { id: toolCallId, form, decision } of answers) {
    const text = texts.get(toolCallId) ?? '';
    if (decision) yield { type: 'tool-approval-response', ...decision, ...(form === 'reason' && { reason: text }) };
    if (form === 'error') yield { type: 'tool-output-error', toolCallId, errorText: text };
    if (form === 'text' || form === 'json')
      yield { type: 'tool-output-available', toolCallId, output: form === 'text' ? text : jsonOrText(text) };
  }
}
