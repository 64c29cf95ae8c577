import { isInstruction, type Message, partsOf } from '../core/messages.ts';
import { isAttachment } from './attachments.ts';
import { TOO_LONG } from './failures.ts';
import type { ModelRequest, Remedy } from './kinds/kind.ts';
import type { ProducerInput } from './producer.ts';
import { withoutThoughts } from './thoughts.ts';

// Models of one kind differ in what they accept, and only a refusal tells. It costs no tokens, so the relay changes
// the request and asks again.

const MAX_REMEDIES = 8;
const LEFT_OUT = { type: 'text', text: '[An attachment that this model cannot read]' };

const ABOUT_THOUGHTS = /reasoning|thinking|signature|encrypted|extra_content/i;
const ABOUT_SETTINGS =
  /temperature|top_[pk]|max_\w*tokens|penalty|logit_bias|response_format|schema|tool_choice|effort/;
/** A field that the upstream does not know, unless its path leads into the prompt. */
const UNKNOWN_FIELD = /(?:unrecognized request argument|unknown parameter)(?!.*\b(?:messages|input)\W)/;
/** Many refusals name no field, so whatever is not plainly about something else may be about the history. */
const UNEXPLAINED = new RegExp(`^(?!.*(?:${ABOUT_SETTINGS.source}|${UNKNOWN_FIELD.source}|${TOO_LONG.source}))`, 'is');

const changing =
  (change: (messages: Message[]) => Message[] | undefined): Remedy['apply'] =>
  (request) => {
    const messages = change(request.messages);
    return messages && { messages };
  };

const dropThoughts = changing(withoutThoughts);

/** The remedies that are left for one request, in the order in which they are tried. */
export class Remedies {
  readonly #unused: Set<Remedy>;
  /** The only one that can be used again. */
  readonly #halveHistory: Remedy;
  #count = 0;
  #hasDroppedThoughts = false;

  constructor(ofKind: readonly Remedy[], { messages, historyLength = 0 }: ProducerInput) {
    // Counted from the end, because repairs and remedies move the history's start.
    const ownQuestions = Math.max(messages.slice(historyLength).filter(isQuestion).length, 1);
    const ofHistory = (change: (history: Message[]) => Message[] | undefined): Remedy['apply'] =>
      changing((prompt) => {
        const end = historyLength > 0 ? (questionsIn(prompt).at(-ownQuestions) ?? 0) : 0;
        return change(prompt.slice(0, end))?.concat(prompt.slice(end));
      });
    this.#halveHistory = { complaint: TOO_LONG, apply: ofHistory(withoutOlderHalf) };
    this.#unused = new Set([
      ...ofKind,
      { complaint: ABOUT_THOUGHTS, apply: dropThoughts },
      { complaint: UNEXPLAINED, apply: ofHistory(withoutAttachments) },
      { complaint: UNEXPLAINED, apply: ofHistory(withoutUnanswered) },
      { complaint: TOO_LONG, apply: ofHistory(withoutUnanswered) },
      this.#halveHistory,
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
      if (remedy !== this.#halveHistory) this.#unused.delete(remedy);
      this.#hasDroppedThoughts ||= remedy.apply === dropThoughts;
      return { ...request, ...changes };
    }
    return undefined;
  }
}

function isQuestion(message: Message | undefined): boolean {
  return message?.role === 'user';
}

function questionsIn(messages: Message[]): number[] {
  return [...messages.keys()].filter((index) => isQuestion(messages[index]));
}

function withoutAttachments(history: Message[]): Message[] | undefined {
  const hasOne = (message: Message): boolean => partsOf(message).some(isAttachment);
  if (!history.some(hasOne)) return undefined;
  return history.map((message) =>
    hasOne(message)
      ? { ...message, content: partsOf(message).map((part) => (isAttachment(part) ? LEFT_OUT : part)) }
      : message,
  );
}

/** `useChat` sends a question that was refused again with every later one. */
function withoutUnanswered(history: Message[]): Message[] | undefined {
  const kept = history.filter((message, index) => !isQuestion(message) || history[index + 1]?.role === 'assistant');
  return kept.length < history.length ? kept : undefined;
}

function withoutOlderHalf(history: Message[]): Message[] | undefined {
  const questions = questionsIn(history);
  if (questions.length === 0) return undefined;
  const firstKept = questions[Math.ceil(questions.length / 2)] ?? history.length;
  return history.filter((message, index) => index >= firstKept || isInstruction(message));
}
