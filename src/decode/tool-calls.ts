import type { ToolCallEvent, ToolDeltaEvent } from '../core/events.ts';
import { parseJson } from '../core/json.ts';
import type { Failure } from '../core/stream-error.ts';
import { TextBuffer } from '../core/text-buffer.ts';
import { argumentsOf, isEmptyObject, spellingFree } from './repeated-arguments.ts';

/** A call under way. A dialect may fill in `id` and `name` when they come late. */
export interface OpenCall {
  /** `UNLISTED` while it may only be an earlier call sent again. */
  index: number;
  id: string;
  name: string;
  /** False for a tool that takes free text, in which a repeat is no fault. */
  readonly takesJson: boolean;
  /** The arguments that have been passed on, and their length. */
  sent: TextBuffer;
  sentLength: number;
  /** Pieces that may repeat earlier ones, which only the end of the call can tell. */
  held: string[] | undefined;
  lastPiece: string;
  isCumulative: boolean;
  hasArguments: boolean;
  isComplete: boolean;
}

/** How the wire refers to a call: by its index or its id. */
export type CallKey = string | number;

interface CallSink {
  emit(event: ToolDeltaEvent | ToolCallEvent): void;
  reserve(size: number): void;
  fail(failure: Failure): void;
}

const UNLISTED = -1;
/** What a call that is kept back counts toward the limit on the answer. */
const UNLISTED_SIZE = 256;
/** Each test of whether arguments are whole reads all of them, so a stream gets only so many that fail. */
const MAX_FAILED_PARSES = 32;
const OPENS_OBJECT = /^\s*\{/;

/** Assembles a stream's tool calls, each once, and delivers them in order of first appearance. */
export class ToolCalls {
  last: OpenCall | undefined = undefined;
  readonly #calls: OpenCall[] = [];
  readonly #byKey = new Map<CallKey, OpenCall>();
  readonly #out: CallSink;
  #firstById: Map<string, OpenCall> | undefined = undefined;
  /** Calls with the id and name of an earlier one, each with that one. */
  readonly #suspects: [suspect: OpenCall, original: OpenCall][] = [];
  /** For each call whose id came again, the arguments that have been listed under that id. */
  #argumentsOfId: Map<OpenCall, Set<string>> | undefined = undefined;
  #delivered = 0;
  #failedParses = 0;
  #idPrefix = '';

  constructor(out: CallSink) {
    this.#out = out;
  }

  get count(): number {
    return this.#calls.length;
  }

  find(key: CallKey | undefined): OpenCall | undefined {
    return key === undefined ? undefined : this.#byKey.get(key);
  }

  bind(call: OpenCall, ...keys: (CallKey | undefined)[]): void {
    for (const key of keys) if (key !== undefined && key !== '') this.#byKey.set(key, call);
  }

  open(id: string, name: string, piece: string, takesJson = true): OpenCall {
    const [suspect, itsOriginal] = this.#suspects.at(-1) ?? [];
    // Judging the last call now keeps it ahead of this one.
    if (suspect && itsOriginal && this.hasWholeArguments(suspect)) {
      const isSettled = this.#argumentsOfId?.has(itsOriginal) || this.hasWholeArguments(itsOriginal);
      if (isSettled) this.#judge(this.#suspects.splice(-1));
    }

    const call: OpenCall = {
      index: UNLISTED,
      id,
      name,
      takesJson,
      sent: new TextBuffer(),
      sentLength: 0,
      held: undefined,
      lastPiece: piece,
      isCumulative: false,
      hasArguments: piece !== '',
      isComplete: false,
    };
    this.last = call;
    this.#firstById ??= new Map();
    const original = this.#firstById.get(id);
    if (original?.name === name) {
      this.#suspects.push([call, original]);
      this.#out.reserve(UNLISTED_SIZE);
      this.#hold(call, piece);
      return call;
    }
    // Providers refuse a history in which two calls share an id.
    if (original !== undefined) call.id = '';
    else if (id !== '') this.#firstById.set(id, call);
    const isDoubtful = takesJson && mayHoldRepeat(piece);
    this.#list(call, isDoubtful ? '' : piece);
    if (isDoubtful) this.#hold(call, piece);
    return call;
  }

  append(call: OpenCall, piece: string): void {
    if (piece === '') return;
    if (call.isComplete && call.index !== UNLISTED) this.#checkLatePiece(call, piece);
    else if (call.held !== undefined) this.#hold(call, piece);
    else if (call.takesJson && OPENS_OBJECT.test(piece)) this.#appendObject(call, piece);
    else this.#send(call, piece);
    call.hasArguments = true;
    if (piece.trim() !== '') call.lastPiece = piece;
  }

  /** Takes the provider's own statement of the whole arguments, which outranks its pieces unless it is empty. */
  restate(call: OpenCall, whole: string): void {
    if (whole === '' || (call.hasArguments && isEmptyObject(whole))) return;
    call.hasArguments = true;
    call.lastPiece = whole;
    if (call.index === UNLISTED) {
      call.held = [];
      this.#hold(call, whole);
    } else if (!call.isComplete) {
      this.#settle(call, whole);
    }
  }

  /** Whether the arguments so far are JSON that nothing can be added to. */
  hasWholeArguments(call: OpenCall): boolean {
    if (!call.lastPiece.trimEnd().endsWith('}') || this.#failedParses === MAX_FAILED_PARSES) return false;
    if (parseJson(argumentsSoFar(call)) !== undefined) return true;
    this.#failedParses++;
    return false;
  }

  complete(call: OpenCall): void {
    if (call.held !== undefined && call.index !== UNLISTED) this.#settle(call, argumentsSoFar(call));
    call.isComplete = true;
    for (let next = this.#calls[this.#delivered]; next?.isComplete; next = this.#calls[this.#delivered]) {
      this.#delivered++;
      this.#out.emit({ type: 'tool-call', id: this.#idOf(next), name: next.name, arguments: next.sent.toString() });
    }
  }

  /** In an answer that a limit cut, `{"a":` and `{"a":1}` may be the start of nested objects and not a repeat. */
  completeAll(isCut: boolean): void {
    if (this.#suspects.length > 0) this.#judge(this.#suspects.splice(0));
    for (const call of this.#calls) {
      if (isCut && call.held !== undefined) this.#settle(call, call.sent.toString() + call.held.join(''));
      this.complete(call);
    }
  }

  /** A piece that opens an object is nested in the arguments, or else begins them again. */
  #appendObject(call: OpenCall, piece: string): void {
    if (call.sentLength === 0) {
      if (mayHoldRepeat(piece)) this.#hold(call, piece);
      else this.#send(call, piece);
    } else if (piece.length >= call.sentLength && piece.startsWith(call.sent.toString())) {
      // Only after a colon, a comma or a bracket can an object be nested.
      call.isCumulative ||= !/[:,[]$/.test(call.lastPiece.trimEnd());
      if (call.isCumulative) this.#settle(call, piece);
      else this.#hold(call, piece);
    } else if (this.hasWholeArguments(call)) {
      this.#hold(call, piece);
    } else {
      this.#send(call, piece);
    }
  }

  #checkLatePiece(call: OpenCall, piece: string): void {
    if (piece.trim() === '' || isEmptyObject(piece) || spellingFree(piece) === spellingFree(call.sent.toString()))
      return;
    this.#out.fail({ code: 'malformed', message: 'More arguments came for a tool call that had ended' });
  }

  /** Drops each call that only repeats its original, and lists the others under ids of their own. */
  #judge(suspects: [OpenCall, OpenCall][]): void {
    this.#argumentsOfId ??= new Map();
    for (const [suspect, original] of suspects) {
      const whole = argumentsSoFar(suspect);
      if (!original.hasArguments) this.restate(original, whole);
      const listed = this.#argumentsOfId.get(original) ?? new Set(['', spellingFree(argumentsSoFar(original))]);
      this.#argumentsOfId.set(original, listed);
      const spelling = spellingFree(whole);
      if (listed.has(spelling)) continue;
      listed.add(spelling);
      suspect.id = '';
      suspect.held = undefined;
      this.#list(suspect, whole);
    }
  }

  #list(call: OpenCall, piece: string): void {
    call.index = this.#calls.push(call) - 1;
    this.#send(call, piece);
  }

  #hold(call: OpenCall, piece: string): void {
    call.held ??= [];
    call.held.push(piece);
    this.#out.reserve(piece.length);
  }

  /** Makes `whole` the arguments, and passes on what it adds to the pieces that have gone out. */
  #settle(call: OpenCall, whole: string): void {
    const sent = call.sent.toString();
    this.#out.reserve(-(call.held?.join('').length ?? 0));
    call.held = undefined;
    if (whole === sent) return;
    if (whole.startsWith(sent)) {
      this.#send(call, whole.slice(sent.length));
    } else {
      call.sent = new TextBuffer();
      call.sent.add(whole);
      call.sentLength = whole.length;
    }
  }

  #send(call: OpenCall, piece: string): void {
    call.sent.add(piece);
    call.sentLength += piece.length;
    this.#out.emit({ type: 'tool-delta', index: call.index, id: this.#idOf(call), name: call.name, arguments: piece });
  }

  /** A made-up id is random, because providers refuse a history that repeats one. */
  #idOf(call: OpenCall): string {
    if (call.id !== '') return call.id;
    this.#idPrefix ||= `call_${Math.random().toString(36).slice(2)}_`;
    return this.#idPrefix + call.index;
  }
}

/** Servers send `{}` as a placeholder before the real arguments, or the arguments twice in one piece. */
function mayHoldRepeat(firstPiece: string): boolean {
  return isEmptyObject(firstPiece) || firstPiece.includes('}{');
}

function argumentsSoFar({ sent, held, takesJson }: OpenCall): string {
  if (held === undefined) return sent.toString();
  const pieces = [sent.toString(), ...held];
  return takesJson ? argumentsOf(pieces) : pieces.join('');
}
