import type { ToolCallEvent, ToolDeltaEvent } from '../core/events.ts';
import { TextBuffer } from '../core/text-buffer.ts';

/** A call under way. A dialect may fill in `id` and `name` when they come late. */
export interface OpenCall {
  readonly index: number;
  id: string;
  name: string;
  arguments: TextBuffer;
  hasArguments: boolean;
  isComplete: boolean;
}

/** What the wire calls a call: its index or its id. */
export type CallKey = string | number;

/** Assembles a stream's tool calls, and delivers them in order of first appearance. */
export class ToolCalls {
  readonly #calls: OpenCall[] = [];
  readonly #byKey = new Map<CallKey, OpenCall>();
  readonly #emit: (event: ToolDeltaEvent | ToolCallEvent) => void;
  #delivered = 0;
  #idPrefix = '';

  constructor(emit: (event: ToolDeltaEvent | ToolCallEvent) => void) {
    this.#emit = emit;
  }

  get count(): number {
    return this.#calls.length;
  }

  get last(): OpenCall | undefined {
    return this.#calls.at(-1);
  }

  find(key: CallKey | undefined): OpenCall | undefined {
    return key === undefined ? undefined : this.#byKey.get(key);
  }

  bind(call: OpenCall, ...keys: (CallKey | undefined)[]): void {
    for (const key of keys) if (key !== undefined && key !== '') this.#byKey.set(key, call);
  }

  open(id: string, name: string, piece: string): OpenCall {
    const index = this.#calls.length;
    const call = { index, id, name, arguments: new TextBuffer(), hasArguments: false, isComplete: false };
    this.#calls.push(call);
    this.#addPiece(call, piece);
    return call;
  }

  append(call: OpenCall, piece: string): void {
    if (piece !== '' && !call.isComplete) this.#addPiece(call, piece);
  }

  /** Takes the provider's own statement of the whole arguments, which outranks its pieces. */
  restate(call: OpenCall, whole: string): void {
    const streamed = call.arguments.toString();
    if (whole.startsWith(streamed)) {
      this.append(call, whole.slice(streamed.length));
    } else if (whole !== '') {
      call.arguments = new TextBuffer();
      call.arguments.add(whole);
    }
  }

  complete(call: OpenCall): void {
    call.isComplete = true;
    for (let next = this.#calls[this.#delivered]; next?.isComplete; next = this.#calls[this.#delivered]) {
      this.#delivered++;
      this.#emit({ type: 'tool-call', id: this.#idOf(next), name: next.name, arguments: next.arguments.toString() });
    }
  }

  completeAll(): void {
    for (const call of this.#calls) this.complete(call);
  }

  #addPiece(call: OpenCall, piece: string): void {
    call.arguments.add(piece);
    call.hasArguments ||= piece !== '';
    this.#emit({ type: 'tool-delta', index: call.index, id: this.#idOf(call), name: call.name, arguments: piece });
  }

  /** A made-up id is random, because providers refuse a history that repeats one. */
  #idOf(call: OpenCall): string {
    if (call.id !== '') return call.id;
    this.#idPrefix ||= `call_${Math.random().toString(36).slice(2)}_`;
    return this.#idPrefix + call.index;
  }
}
