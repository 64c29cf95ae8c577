import type { Ending, SourceEvent, StreamEvent } from '../../core/events.ts';
import type { Thoughts } from '../../providers/thoughts.ts';
import { type AddItem, Calls } from './calls.ts';
import { itemIdOf } from './ids.ts';
import {
  type ItemWriter,
  MessageWriter,
  ReasoningWriter,
  type Send,
  ServerCallWriter,
  SignatureWriter,
  type ToolType,
} from './item-writers.ts';
import { packSignatures } from './signatures.ts';

const INCOMPLETE_REASONS = new Map<unknown, string>([
  ['length', 'max_output_tokens'],
  ['content_filter', 'content_filter'],
]);

/**
 * Turns an answer's events into a response's items. A step's text is one message, because agents take the last message
 * for the whole answer. The ids do not depend on how the text was cut into pieces, so a stored answer gives the same ones.
 */
export class Output {
  readonly items: ItemWriter[] = [];
  readonly #runId: string;
  readonly #send: Send;
  readonly #calls: Calls;
  #message: MessageWriter | undefined = undefined;
  #reasoning: ReasoningWriter | undefined = undefined;
  /** Those that came before any text that could cite them. */
  readonly #sources: SourceEvent[] = [];
  #messageCount = 0;
  #reasoningCount = 0;
  #stepStart = 0;

  constructor(runId: string, declared: ReadonlyMap<string, ToolType>, send: Send) {
    this.#runId = runId;
    this.#send = send;
    this.#calls = new Calls(declared, this.#addItem);
  }

  get hasRetractedCall(): boolean {
    return this.#calls.hasRetracted;
  }

  add(event: StreamEvent): void {
    switch (event.type) {
      case 'text':
      case 'refusal':
        if (event.text !== '') this.#say(event.type, event.text);
        break;
      case 'reasoning':
        if (event.text !== '') this.#reason(event.text);
        break;
      case 'source':
        if (this.#message) this.#message.cite(event);
        else this.#sources.push(event);
        break;
      case 'tool-delta':
        this.#endReasoning();
        this.#calls.addPiece(event);
        break;
      case 'tool-call':
        this.#endReasoning();
        this.#calls.complete(event);
        break;
      case 'tool-result':
        if (this.#calls.addResult(event)) this.#endTexts();
        break;
      case 'approval':
        this.#calls.awaitApproval(event.id);
        break;
      case 'step':
        this.#endStep();
        break;
    }
  }

  /** Closes the items of an answer that has finished. Returns the reason if it is incomplete. */
  finish({ finishReason }: Ending, thoughts: Thoughts): string | undefined {
    const calls = this.#calls;
    const cutReason = INCOMPLETE_REASONS.get(finishReason);
    if (cutReason) this.#endTexts('incomplete');
    this.#endStep();
    const callIds = calls.release();
    const packed = callIds.length > 0 ? packSignatures(thoughts, callIds) : undefined;
    if (packed) this.#addItem('rs', 'signed', (place) => new SignatureWriter(place, packed)).close();
    this.abandon();
    if (calls.awaitsApproval) return 'approval_required';
    return cutReason ?? (calls.hasUnfinished ? 'unfinished_call' : undefined);
  }

  /** Marks the open items as incomplete. They get no closing events, which clients would take for a success. */
  abandon(): void {
    for (const item of this.items) if (item.status === 'in_progress') item.status = 'incomplete';
  }

  readonly #addItem: AddItem = (prefix, place, make) => {
    const item = make({ id: itemIdOf(prefix, this.#runId, place), index: this.items.length, send: this.#send });
    this.items.push(item);
    return item.open();
  };

  #say(kind: 'text' | 'refusal', text: string): void {
    this.#endReasoning();
    this.#message ??= this.#addItem('msg', this.#messageCount++, (place) => new MessageWriter(place));
    this.#message.write(kind, text);
    if (this.#sources.length > 0) for (const source of this.#sources.splice(0)) this.#message.cite(source);
  }

  #reason(text: string): void {
    this.#reasoning ??= this.#addItem('rs', this.#reasoningCount++, (place) => new ReasoningWriter(place));
    this.#reasoning.write(text);
  }

  #endReasoning(status?: 'incomplete'): void {
    this.#reasoning?.close(status);
    this.#reasoning = undefined;
  }

  #endTexts(status?: 'incomplete'): void {
    this.#endReasoning(status);
    this.#message?.close(status);
    this.#message = undefined;
  }

  /** A result may be replaced until its step ends. */
  #endStep(): void {
    this.#endTexts();
    for (const item of this.items.slice(this.#stepStart)) if (item instanceof ServerCallWriter) item.close();
    this.#stepStart = this.items.length;
    this.#calls.endStep();
  }
}
