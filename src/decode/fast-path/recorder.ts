import type { AnswerEvent, TextKind } from '../../core/events.ts';
import type { JsonObject } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';
import { Emitter } from '../emitter.ts';
import type { ReasoningSource } from '../reasoning-once.ts';
import type { CallKey } from '../tool-calls.ts';

/** A unique value put in a hole of a sample payload (the probe), to see where the dialect sends that hole's content. */
export interface Mark {
  readonly value: string | number;
  isUsed: boolean;
  /** The group of the expression that captures this hole, once it is built. */
  group: number;
}

/** One call that the dialect made, ready to be made again with the captures of a match. */
export type Step = (out: Emitter, captures: RegExpExecArray) => void;

/** Has the dialect read a probe. Returns its calls, unless it did anything but hand on pieces and usage. */
export function record(dialect: Dialect, probe: JsonObject, eventType: string, marks: Mark[]): Step[] | undefined {
  const recorder = new Recorder(marks);
  dialect.open(recorder).read(probe, eventType);
  return recorder.isRepeatable && recorder.steps.length > 0 ? recorder.steps : undefined;
}

class Recorder extends Emitter {
  readonly steps: Step[] = [];
  readonly #marks: Mark[];
  #didMore = false;

  constructor(marks: Mark[]) {
    super({ thinkTags: false, maxAnswerSize: Infinity, onEvent: () => {}, annotate: (failure) => failure });
    this.#marks = marks;
  }

  get isRepeatable(): boolean {
    const hasEnding = this.hasEnded || this.doom !== undefined || this.answer().rawFinishReason !== null;
    return !this.#didMore && !hasEnding && this.sessionId === null;
  }

  override text(text: string): void {
    const mark = this.#use(text);
    if (mark) this.steps.push((out, captures) => out.text(stringAt(captures, mark.group)));
  }

  override piece(kind: TextKind, piece: string, source?: ReasoningSource): void {
    const mark = this.#use(piece);
    if (mark) this.steps.push((out, captures) => out.piece(kind, stringAt(captures, mark.group), source));
  }

  override toolPiece(key: CallKey, piece: string): boolean {
    this.#didMore ||= this.#marks.some(({ value }) => value === key);
    const mark = this.#use(piece);
    if (mark) this.steps.push((out, captures) => out.toolPiece(key, stringAt(captures, mark.group)));
    return true;
  }

  override usage(...counts: unknown[]): void {
    const marks = counts.map((count) => (typeof count === 'number' ? this.#use(count) : undefined));
    if (!marks.some(Boolean)) return;
    const [input, output, cached, reasoning] = marks;
    this.steps.push((out, captures) =>
      out.usage(
        input && Number(captures[input.group]),
        output && Number(captures[output.group]),
        cached && Number(captures[cached.group]),
        reasoning && Number(captures[reasoning.group]),
      ),
    );
  }

  override emit(event: AnswerEvent): void {
    if (event.type !== 'text' && event.type !== 'reasoning' && event.type !== 'refusal') {
      this.#didMore = true;
      return;
    }
    const { type, node, part } = event;
    const mark = this.#use(event.text);
    if (!mark) return;
    // A spread costs several times a literal, and most pieces have no other field.
    if (node === undefined && part === undefined)
      this.steps.push((out, captures) => out.emit({ type, text: stringAt(captures, mark.group) }));
    else this.steps.push((out, captures) => out.emit({ ...event, text: stringAt(captures, mark.group) }));
  }

  #use(value: string | number): Mark | undefined {
    if (value === '') return undefined;
    const mark = this.#marks.find((candidate) => candidate.value === value);
    if (mark === undefined) this.#didMore = true;
    else mark.isUsed = true;
    return mark;
  }
}

/** A string has two groups: its text if that has no escapes, and otherwise its JSON. */
function stringAt(captures: RegExpExecArray, group: number): string {
  const text = captures[group];
  if (text === undefined) return JSON.parse(captures[group + 1] as string);
  // V8 copies a substring of up to 12 characters. A longer one would keep the whole read alive, unless it is joined anew.
  return text.length <= 12 ? text : ` ${text}`.slice(1);
}
