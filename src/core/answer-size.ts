import type { AnswerEvent, TextEvent, TextKind } from './events.ts';

/** What keeping a part costs beside its text, so that endless empty parts reach a limit too. */
const PART_OVERHEAD = 256;
/** Up to this many parts of text, reasoning or refusal cost nothing beside their text. */
const USUAL_TEXT_PARTS = 64;
/** Each piece repeats its call's id and name, or its part's name. Up to this length they are not counted. */
const USUAL_HEAD = 160;

/** Measures an answer as it grows, for the limits on its size. */
export class AnswerSize {
  readonly #lengthOf: (text: string) => number;
  #calls = 0;
  #completedCalls = 0;
  #textParts = 0;
  #textKind: TextKind | undefined = undefined;
  #partName: string | undefined = undefined;

  /** `lengthOf` chooses the unit: characters or bytes. */
  constructor(lengthOf: (text: string) => number) {
    this.#lengthOf = lengthOf;
  }

  /** What the next event adds: nothing if it is no part of the answer. */
  of(event: AnswerEvent): number {
    switch (event.type) {
      case 'text':
      case 'reasoning':
      case 'refusal':
        if (event.type === this.#textKind && event.part === undefined) return this.#lengthOf(event.text);
        return this.#lengthOf(event.text) + this.#overheadOf(event);
      case 'tool-delta': {
        const longHead = Math.max(event.id.length + event.name.length - USUAL_HEAD, 0);
        const piece = this.#lengthOf(event.arguments) + longHead || 1;
        if (event.index < this.#calls) return piece;
        this.#calls++;
        return piece + PART_OVERHEAD;
      }
      case 'tool-call': {
        const head = event.id.length + event.name.length || 1;
        if (this.#completedCalls === this.#calls) return head + this.#lengthOf(event.arguments) + PART_OVERHEAD;
        // Its arguments were counted as pieces.
        this.#completedCalls++;
        return head;
      }
      case 'step':
      case 'reset':
        // The calls' indexes may begin again.
        this.#calls = this.#completedCalls = 0;
        return PART_OVERHEAD + (event.type === 'reset' ? this.#lengthOf(event.reason) : 0);
      case 'tool-result':
      case 'approval':
      case 'source':
      case 'file':
      case 'data':
        return this.#lengthOf(JSON.stringify(event)) + PART_OVERHEAD;
      default:
        return 0;
    }
  }

  #overheadOf({ type, part = '' }: TextEvent): number {
    const isAnother = type !== this.#textKind || part !== this.#partName;
    this.#textKind = type;
    this.#partName = part;
    const longHead = Math.max(part.length - USUAL_HEAD, 0);
    return isAnother && ++this.#textParts > USUAL_TEXT_PARTS ? longHead + PART_OVERHEAD : longHead;
  }
}
