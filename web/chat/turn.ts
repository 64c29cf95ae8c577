import type { AnswerEvent, Failure, FinishReason, HistoryMessage, RunStatus, RunStream, ToolCall } from 'tokenwire';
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
  toolCalls: ToolCall[] = [];
  finishReason: FinishReason | null = null;
  failure: Failure | undefined = undefined;
  isReconnecting = false;
  isStopping = false;
  #run: RunStream | undefined = undefined;

  constructor(question: string) {
    super();
    this.question = question;
  }

  /** From the messages of one run, of which the last is its reply. */
  static fromHistory(messages: HistoryMessage[]): Turn {
    const turn = new Turn(questionOf(messages));
    const reply = messages.at(-1);
    turn.runId = reply?.run_id;
    turn.model = reply?.model ?? '';
    turn.status = reply?.status ?? 'completed';
    // A running answer starts empty: the history has no cursor, so its run is read again from the first event.
    if (reply === undefined || turn.status === 'running') return turn;
    turn.text = [textOf(reply)].filter(Boolean);
    turn.reasoning = reply.reasoning ? [reply.reasoning] : [];
    turn.toolCalls = reply.tool_calls?.flatMap(({ id, function: call }) => (call ? { id, ...call } : [])) ?? [];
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
        this.text.push(event.text);
        break;
      case 'reasoning':
        this.reasoning.push(event.text);
        break;
      case 'replace':
        this.text = [event.text];
        break;
      case 'tool-call':
        this.toolCalls.push(event);
        break;
      case 'finish':
        this.finishReason = event.finishReason;
        break;
    }
    this.changed();
  }
}
