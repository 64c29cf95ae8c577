import { endMessage, errorMessage, pieceMessage } from '../../client/push-stream.ts';
import type { StreamEvent } from '../../core/events.ts';
import { RETRACTED, StepBreaks } from '../../core/flat-text.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { RunState } from '../../store/records.ts';
import type { Slice } from '../../store/slices.ts';
import type { Renderer } from '../door.ts';

/** `pushStream`'s messages with their run and their cursor, as one line of JSON each. */
export class PushMessages implements Renderer {
  hasEnded = false;
  readonly #breaks: StepBreaks;
  readonly #id: string | number;
  readonly #run: RunState;
  #seq: number | undefined = undefined;

  /** For a reading from a cursor, `breaks` must have seen the events before it. */
  constructor(id: string | number, run: RunState, breaks: StepBreaks = new StepBreaks()) {
    this.#breaks = breaks;
    this.#id = id;
    this.#run = run;
  }

  render({ firstSeq, events }: Slice): string {
    let lines = '';
    this.#seq = firstSeq - 1;
    for (const event of events) {
      if (this.hasEnded) break;
      this.#seq++;
      lines += this.#linesOf(deserialiseEvent(event));
    }
    return lines;
  }

  /** If the run goes on elsewhere, neither an end nor an error would be true. The socket is closed instead. */
  cutOff(error: StreamError): string {
    return error.code === 'truncated' ? '' : this.#linesOf({ type: 'error', error });
  }

  #linesOf(event: StreamEvent): string {
    if (event.type === 'finish') return this.#line(endMessage(this.#id));
    if (event.type === 'reset') {
      this.hasEnded = true;
      return this.#line(errorMessage(this.#id, new StreamError(RETRACTED)));
    }
    if (event.type !== 'error') return this.#line(pieceMessage(this.#id, this.#breaks.apply(event)));
    const { code, message } = event.error;
    if (code !== 'quota_exhausted') return this.#line(errorMessage(this.#id, event.error));
    return this.#linesOf({ type: 'replace', text: message }) + this.#line(endMessage(this.#id));
  }

  #line(message: object | undefined): string {
    if (message === undefined) return '';
    const { id: run_id, sessionId: session_id } = this.#run;
    return `${JSON.stringify(Object.assign(message, { run_id, session_id, seq: this.#seq }))}\n`;
  }
}
