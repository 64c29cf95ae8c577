import {
  type AnswerEvent,
  type Failure,
  type FinishReason,
  type HistoryMessage,
  joinSteps,
  type RunStatus,
  type RunStream,
} from 'tokenwire';
import { Activity } from '../state/activity.ts';
import { failureOf } from '../state/failure.ts';
import { questionOf, textOf } from '../state/messages.ts';
import { Store } from '../state/store.ts';

export type OpenRun = (options: { onConnection(state: 'connected' | 'reconnecting'): void }) => RunStream;

/** A question and the run that answers it. */
export class Turn extends Store {
  readonly question: string;
  /** Undefined until the relay has accepted the question. */
  runId: string | undefined = undefined;
  model = '';
  status: RunStatus = 'running';
  text: string[] = [];
  reasoning: string[] = [];
  readonly activity: Activity = new Activity();
  finishReason: FinishReason | null = null;
  failure: Failure | undefined = undefined;
  isReconnecting = false;
  isStopping = false;
  #run: RunStream | undefined = undefined;
  /** How many pieces of each kind the earlier steps wrote. */
  #stepStart = { text: 0, reasoning: 0 };

  constructor(question: string) {
    super();
    this.question = question;
  }

  /** From the messages of one run. */
  static fromHistory(messages: HistoryMessage[]): Turn {
    const turn = new Turn(questionOf(messages));
    const reply = messages.findLast(({ status }) => status !== undefined);
    turn.runId = reply?.run_id;
    turn.model = reply?.model ?? '';
    turn.status = reply?.status ?? 'completed';
    // A running answer starts empty: the history has no cursor, so its run is read again from the first event.
    if (reply === undefined || turn.status === 'running') return turn;
    const { parts = [] } = reply;
    // An agent's reply is only its last step. Any other leaves out what precedes the reply marker, as it should.
    const isAgent = parts.some(({ type }) => type === 'step' || type === 'tool-result');
    turn.text = [(isAgent && joinSteps(parts)) || textOf(reply)].filter(Boolean);
    turn.reasoning = [joinSteps(parts, 'reasoning')].filter(Boolean);
    for (const part of parts) turn.activity.add(part);
    turn.finishReason = reply.finish_reason ?? null;
    turn.failure = turn.status === 'failed' ? (reply.error ?? undefined) : undefined;
    return turn;
  }

  /** Reads the run to its end, and never rejects. */
  async follow(open: OpenRun): Promise<void> {
    this.#run = open({
      onConnection: (state) => {
        this.isReconnecting = state === 'reconnecting';
        this.changed();
      },
    });
    try {
      for await (const event of this.#run) this.#add(event);
      this.status = 'completed';
      this.failure = undefined;
    } catch (thrown) {
      const failure = failureOf(thrown);
      this.status =
        failure.code === 'aborted' ? 'cancelled' : failure.code === 'interrupted' ? 'interrupted' : 'failed';
      this.failure = this.status === 'failed' ? failure : undefined;
    }
    this.changed();
  }

  async stop(): Promise<void> {
    if (this.isStopping) return;
    this.isStopping = true;
    this.changed();
    try {
      await this.#run?.stop();
    } catch (thrown) {
      if (this.status === 'running') this.failure = failureOf(thrown);
      this.isStopping = false;
      this.changed();
    }
  }

  #add(event: AnswerEvent): void {
    switch (event.type) {
      case 'start':
        this.runId = event.runId;
        this.model = event.model;
        break;
      case 'text':
      case 'refusal':
        this.#write('text', event.text);
        break;
      case 'reasoning':
        this.#write('reasoning', event.text);
        break;
      case 'replace':
        this.text = [event.text];
        this.#stepStart.text = 0;
        break;
      case 'step':
        this.#stepStart = { text: this.text.length, reasoning: this.reasoning.length };
        break;
      case 'reset':
        this.text = this.text.slice(0, this.#stepStart.text);
        this.reasoning = this.reasoning.slice(0, this.#stepStart.reasoning);
        break;
      case 'finish':
        this.finishReason = event.finishReason;
        break;
    }
    this.activity.add(event);
    this.changed();
  }

  #write(kind: 'text' | 'reasoning', piece: string): void {
    const pieces = this[kind];
    const beginsStep = pieces.length > 0 && pieces.length === this.#stepStart[kind];
    if (piece !== '') pieces.push(beginsStep ? `\n\n${piece}` : piece);
  }
}
