import { isInstruction, type Message, partsOf } from '../core/messages.ts';
import { isAttachment } from './attachments.ts';
import { TOO_LONG } from './failures.ts';
import type { ModelRequest, Remedy } from './kinds/kind.ts';
import { withoutThoughts } from './thoughts.ts';

// Models of one kind differ in what they accept, and only a refusal tells. It costs no tokens, so the relay changes
// the request and asks again.

const MAX_REMEDIES = 8;
const LEFT_OUT = { type: 'text', text: '[An attachment that this model cannot read]' };

const ABOUT_THOUGHTS = /reasoning|thinking|signature|encrypted|extra_content/i;
const ABOUT_SETTINGS =
  /temperature|top_[pk]|max_\w*tokens|penalty|logit_bias|response_format|schema|tool_choice|effort/;
/** Many refusals name no field, so whatever is not plainly about something else may be about the history. */
const UNEXPLAINED = new RegExp(`^(?!.*(?:${ABOUT_SETTINGS.source}|${TOO_LONG.source}))`, 'is');

const changing =
  (change: (messages: Message[]) => Message[] | undefined): Remedy['apply'] =>
  (request) => {
    const messages = change(request.messages);
    return messages && { messages };
  };

const dropThoughts = changing(withoutThoughts);
const halveHistory: Remedy = { complaint: TOO_LONG, apply: changing(withoutOlderHalf) };

/** For sessions alone. Elsewhere the caller wrote the whole prompt, and must hear that it was refused. */
const FOR_HISTORY: Remedy[] = [
  { complaint: UNEXPLAINED, apply: changing(withoutEarlierAttachments) },
  { complaint: new RegExp(`${TOO_LONG.source}|${UNEXPLAINED.source}`, 'is'), apply: changing(withoutUnanswered) },
  halveHistory,
];

/** The remedies that are left for one request, in the order in which they are tried. */
export class Remedies {
  readonly #unused: Set<Remedy>;
  #count = 0;
  #hasDroppedThoughts = false;

  constructor(ofKind: readonly Remedy[], isSession: boolean) {
    this.#unused = new Set([
      ...ofKind,
      { complaint: ABOUT_THOUGHTS, apply: dropThoughts },
      ...(isSession ? FOR_HISTORY : []),
      { complaint: UNEXPLAINED, apply: dropThoughts },
    ]);
  }

  /** Whether a refusal is of a remedy's own making, and so hides the real one before it. */
  caused(complaint: string): boolean {
    return this.#hasDroppedThoughts && ABOUT_THOUGHTS.test(complaint);
  }

  /** The request to send after this refusal, if there is one worth sending. */
  next(request: ModelRequest, complaint: string): ModelRequest | undefined {
    if (this.#count++ === MAX_REMEDIES) return undefined;
    for (const remedy of this.#unused) {
      const changes = remedy.complaint.test(complaint) ? remedy.apply(request) : undefined;
      if (changes === undefined) continue;
      if (remedy !== halveHistory) this.#unused.delete(remedy);
      this.#hasDroppedThoughts ||= remedy.apply === dropThoughts;
      return { ...request, ...changes };
    }
    return undefined;
  }
}

function isQuestion(message: Message | undefined): boolean {
  return message?.role === 'user';
}

function withoutEarlierAttachments(messages: Message[]): Message[] | undefined {
  const current = messages.findLastIndex(isQuestion);
  const hasOne = (message: Message, index: number): boolean => index < current && partsOf(message).some(isAttachment);
  if (!messages.some(hasOne)) return undefined;
  return messages.map((message, index) =>
    hasOne(message, index)
      ? { ...message, content: partsOf(message).map((part) => (isAttachment(part) ? LEFT_OUT : part)) }
      : message,
  );
}

/** `useChat` sends a question that was refused again with every later one. */
function withoutUnanswered(messages: Message[]): Message[] | undefined {
  const kept = messages.filter((message, index) => !(isQuestion(message) && isQuestion(messages[index + 1])));
  return kept.length < messages.length ? kept : undefined;
}

function withoutOlderHalf(messages: Message[]): Message[] | undefined {
  const questions = messages.flatMap((message, index) => (isQuestion(message) ? [index] : []));
  if (questions.length < 2) return undefined;
  const firstKept = questions[Math.floor(questions.length / 2)] as number;
  return messages.filter((message, index) => index >= firstKept || isInstruction(message));
}
