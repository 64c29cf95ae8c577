import type { StreamErrorCode } from '../../core/stream-error.ts';
import { readMarker } from '../../decode/dialects/nl2sql.ts';
import { type NL2SQLEvent, NL2SQLNode } from './events.ts';
import { NodeTexts } from './node-texts.ts';

export interface NodeResult {
  node: string;
  status: 'running' | 'complete' | 'failed';
  /** From its start to its end or to now, as the client saw them. */
  durationMs: number;
  /** Its `dict` pieces. */
  text: string;
  /** Its messages other than the state markers. */
  notes: string[];
}

export interface NL2SQLResult {
  /** The stream reached `end` with some SQL and no error. */
  success: boolean;
  /** Empty unless it is a success, since SQL that was cut or refused must not be run. `nodes` has what came. */
  sql: string;
  error: string | null;
  errorCode: StreamErrorCode | null;
  /** The response's `X-Request-ID`. */
  requestId: string | null;
  /** In the order in which they began. */
  nodes: NodeResult[];
}

interface NodeState extends Pick<NodeResult, 'status' | 'notes'> {
  startedAt: number;
  endedAt?: number;
}

/** Folds events into the result so far. */
export class ResultBuilder {
  requestId: string | null = null;
  readonly #texts = new NodeTexts();
  readonly #nodes = new Map<string, NodeState>();
  #lastWriter = '';
  #error: string | null = null;
  #errorCode: StreamErrorCode = 'provider';
  #hasEnded = false;

  add({ event, node, message, task, code }: NL2SQLEvent): void {
    if (event === 'end') {
      this.#hasEnded = true;
      this.#endRunning('complete');
      if (this.#sql().trim() === '') this.#error = 'The stream ended with no SQL';
    } else if (event === 'error') {
      this.#error = message;
      this.#errorCode = code ?? 'provider';
      if (node !== '') this.#stateOf(node).status = 'running';
      this.#endRunning('failed');
    } else if (event === 'dict') {
      this.#stateOf(node);
      this.#texts.add(node, task, message);
      this.#lastWriter = node;
    } else {
      const state = this.#stateOf(node);
      const marker = readMarker(message);
      if (marker === undefined) state.notes.push(message);
      else if (marker.state === 'start') Object.assign(state, { status: 'running', endedAt: undefined });
      else Object.assign(state, { status: 'complete', endedAt: performance.now() });
    }
  }

  build(): NL2SQLResult {
    const success = this.#hasEnded && this.#error === null;
    const nodes = [...this.#nodes].map(([node, { status, notes, startedAt, endedAt = performance.now() }]) => ({
      node,
      status,
      durationMs: Math.round(endedAt - startedAt),
      text: this.#texts.get(node),
      notes: [...notes],
    }));
    const sql = success ? this.#sql() : '';
    return {
      success,
      sql,
      error: this.#error,
      errorCode: this.#error === null ? null : this.#errorCode,
      requestId: this.requestId,
      nodes,
    };
  }

  /** Another server's pipeline may call its last node something else. */
  #sql(): string {
    const { GENERATE_PROCESS } = NL2SQLNode;
    return this.#texts.get(this.#nodes.has(GENERATE_PROCESS) ? GENERATE_PROCESS : this.#lastWriter);
  }

  #stateOf(node: string): NodeState {
    const state = this.#nodes.get(node) ?? { status: 'running', notes: [], startedAt: performance.now() };
    this.#nodes.set(node, state);
    return state;
  }

  #endRunning(status: NodeResult['status']): void {
    for (const state of this.#nodes.values()) {
      if (state.status === 'running') Object.assign(state, { status, endedAt: performance.now() });
    }
  }
}
