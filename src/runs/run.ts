import { AnswerBuilder } from '../core/answer.ts';
import { AnswerSize } from '../core/answer-size.ts';
import { faultOf } from '../core/event-fields.ts';
import type { AnswerEvent, FinishEvent, ResetEvent, StreamEvent } from '../core/events.ts';
import { RETRACTED } from '../core/flat-text.ts';
import { isTooDeep, MAX_NESTING } from '../core/json.ts';
import type { Attempt } from '../core/relay-types.ts';
import { serialiseEvent } from '../core/serialise.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import type { Emit } from '../providers/producer.ts';
import { UiTranscript } from '../sessions/ui-transcript.ts';
import type { RunState } from '../store/records.ts';
import type { RunEnding } from '../store/runs.ts';
import type { StopReason } from '../store/schema.ts';
import type { Committer, Writer } from './committer.ts';
import { Timeline } from './timeline.ts';
import type { FinishedRun, Limits, Observer } from './types.ts';

export interface RunFacts extends Pick<FinishedRun, 'model' | 'input' | 'requestId' | 'traceId'> {
  /** Whether the client that started the run can take back output at a `reset`. */
  canReset?: boolean;
}

const CANCELLATIONS: Record<StopReason, Failure> = {
  stopped: { code: 'aborted', message: 'The run was stopped' },
  superseded: { code: 'aborted', providerCode: 'superseded', message: "The session's next question stopped the run" },
};

/** The reason that every run's signal aborts with. Making one for each would cost as much as decoding a short run. */
const RUN_OVER = new DOMException('The run has ended', 'AbortError');
const TOKENS: ReadonlySet<AnswerEvent['type']> = new Set(['text', 'reasoning', 'refusal', 'tool-delta', 'replace']);
const WITH_VALUES: ReadonlySet<AnswerEvent['type']> = new Set(['extra', 'tool-result', 'data']);
const PLAIN_FINISH: FinishEvent = {
  type: 'finish',
  finishReason: 'stop',
  rawFinishReason: null,
  usage: null,
  sessionId: null,
};

/** One generation that this process owns: takes its producer's events, and lets exactly one ending through. */
export class Run implements Writer {
  readonly state: RunState;
  readonly facts: RunFacts;
  readonly timeline: Timeline = new Timeline();
  /** Its producer adds to this. */
  readonly attempts: Attempt[] = [];
  pending: string[] = [];
  committedSeq = 0;
  ending: RunEnding | undefined = undefined;

  readonly #committer: Committer;
  readonly #limits: Limits;
  readonly #observer: Observer;
  readonly #answer = new AnswerBuilder();
  readonly #transcript = new UiTranscript();
  readonly #abort = new AbortController();
  readonly #deadline: NodeJS.Timeout;
  readonly #size = new AnswerSize(Buffer.byteLength);
  #seq = 0;
  #bytes = 0;
  #isOver = false;
  #hasStepOutput = false;

  constructor(state: RunState, facts: RunFacts, committer: Committer, limits: Limits, observer: Observer) {
    this.state = state;
    this.facts = facts;
    this.#committer = committer;
    this.#limits = limits;
    this.#observer = observer;
    const message = `The run took longer than the limit of ${limits.maxRunMs / 1000} s`;
    this.#deadline = setTimeout(() => this.stop('failed', { code: 'timeout', message }), limits.maxRunMs);
    this.#append({ type: 'start', runId: state.id, sessionId: state.sessionId, model: facts.model });
  }

  async produce(producer: (emit: Emit, signal: AbortSignal) => Promise<void>): Promise<void> {
    try {
      await producer(this.#emit, this.#abort.signal);
      this.#emit(PLAIN_FINISH);
    } catch (error) {
      if (error instanceof StreamError) {
        this.#emit({ type: 'error', error });
      } else if (!this.#isOver) {
        // Its message is not meant for the user.
        this.#observer.threw(`Run ${this.state.id} could not produce its answer`, error);
        this.stop('failed', { code: 'provider', status: 500, message: 'The relay could not produce the answer' });
      }
    }
  }

  cancel(reason: StopReason): void {
    this.stop('cancelled', CANCELLATIONS[reason]);
  }

  /** Ends the run with what it has so far, and closes its upstream. */
  stop(status: RunEnding['status'], failure: Failure): void {
    if (this.#isOver) return;
    const error = new StreamError(failure, this.#answer.build());
    this.#end(status, { type: 'error', error }, error.toJSON());
  }

  /** Closes the upstream and writes nothing. If the lease is lost, whoever reaps it ends the run. */
  release(): void {
    this.#isOver = true;
    clearTimeout(this.#deadline);
    this.#abort.abort(RUN_OVER);
  }

  readonly #emit: Emit = (event: StreamEvent) => {
    if (this.#isOver) return undefined;
    const fault = faultOf(event);
    if (fault !== undefined) {
      this.#refuse(fault);
    } else if (event.type === 'finish' && event.finishReason === 'error') {
      this.#answer.end({ ...PLAIN_FINISH, ...event, sessionId: null });
      const providerCode = event.rawFinishReason ?? undefined;
      this.stop('failed', { code: 'provider', providerCode, message: 'The model ended its answer with an error' });
    } else if (event.type === 'finish') {
      const { finishReason = null, rawFinishReason = null, usage = null } = event;
      this.#end(
        'completed',
        { type: 'finish', finishReason, rawFinishReason, usage, sessionId: this.state.sessionId },
        null,
      );
    } else if (event.type === 'error') {
      this.#answer.end({ ...event.error.partial, sessionId: null });
      this.stop('failed', event.error.toJSON());
    } else if (event.type === 'reset' && !this.facts.canReset) {
      if (this.#hasStepOutput) this.#retract(event);
    } else if (event.type !== 'start') {
      this.#take(event);
    }
    return this.#committer.backlog;
  };

  #take(event: AnswerEvent): void {
    const hasValue = WITH_VALUES.has(event.type);
    if (hasValue && Object.values(event).some((value) => isTooDeep(value))) {
      this.stop('failed', { code: 'too_large', message: `A payload nests deeper than ${MAX_NESTING} levels` });
      return;
    }
    let line: string;
    try {
      line = serialiseEvent(event);
    } catch {
      this.#refuse(`of the type "${event.type}" that cannot be written as JSON`);
      return;
    }
    const firstTokenMs = TOKENS.has(event.type) ? this.timeline.add() : undefined;
    if (firstTokenMs !== undefined) this.#observer.firstToken(firstTokenMs);
    // The log holds what is no part of the answer too, so that counts against the limit.
    this.#bytes += this.#size.of(event) || line.length;
    const { maxAnswerBytes } = this.#limits;
    if (this.#bytes > maxAnswerBytes) {
      const message = `The answer is larger than the limit of ${maxAnswerBytes} bytes`;
      this.stop('failed', { code: 'too_large', message });
      return;
    }
    if (event.type !== 'extra' && event.type !== 'node') this.#hasStepOutput = event.type !== 'step';
    // A value is kept as it was stored, since its producer may go on changing it.
    this.#append(hasValue && event.type !== 'extra' ? JSON.parse(line) : event, line);
  }

  #refuse(fault: string): void {
    this.stop('failed', { code: 'malformed', status: 500, message: `The model's producer emitted an event ${fault}` });
  }

  /** Readers may have shown the output and cannot take it back, so the run fails. Its answer is stored without it. */
  #retract(event: ResetEvent): void {
    this.#answer.add(event);
    this.stop('failed', {
      ...RETRACTED,
      message: 'The model took back part of its answer. The text so far is not valid.',
    });
  }

  #append(event: StreamEvent, line: string = serialiseEvent(event)): void {
    this.#answer.add(event);
    this.#transcript.add(event);
    this.#seq++;
    this.#committer.add(this, line);
  }

  #end(status: RunEnding['status'], event: StreamEvent, error: Failure | null): void {
    this.#append(event);
    this.timeline.end();
    const [answer, timing] = [this.#answer.build(), this.timeline.build()];
    // Copied, because a producer that is being stopped may still mark its attempt as failed.
    const attempts = this.attempts.map((attempt) => ({ ...attempt }));
    const uiOutput = this.#transcript.build();
    this.ending = { runId: this.state.id, status, lastSeq: this.#seq, answer, error, timing, attempts, uiOutput };
    this.release();
  }
}
