import type { Usage } from '../../core/events.ts';
import { textOf } from '../../core/messages.ts';
import { type Failure, StreamError } from '../../core/stream-error.ts';
import { NO_TASK } from '../../decode/dialects/nl2sql.ts';
import type { Emit, Producer, ProducerInput } from '../../providers/producer.ts';
import type { Observer } from '../../runs/types.ts';
import { DatabaseTrouble } from '../engines/engine.ts';
import { type OrderedNode, orderNodes } from './graph.ts';
import { callModel, ModelFailure } from './model-call.ts';
import { type NodeContext, NodeFailure, type PipelineNode, type Question } from './node.ts';

/** The name of the `extra` event that holds a node's note. */
export const NOTE = 'note';

/** Runs nodes one at a time, each after its dependencies, as the producer of a run. */
export class Pipeline {
  readonly #nodes: (OrderedNode & { node: PipelineNode })[];
  readonly #model: Producer;
  readonly #observer: Observer;

  constructor(nodes: readonly PipelineNode[], model: Producer, observer: Observer) {
    const byName = new Map(nodes.map((node) => [node.name, node]));
    this.#nodes = orderNodes(nodes).map((ordered) => ({ ...ordered, node: byName.get(ordered.name) as PipelineNode }));
    this.#model = model;
    this.#observer = observer;
  }

  producerFor(question: Question): Producer {
    return (input, emit, signal) => {
      // The relay's `beforeRun` may have rewritten the question.
      const asked = input.messages.findLast(({ role }) => role === 'user');
      return this.#run(asked ? { ...question, question: textOf(asked) } : question, input, emit, signal);
    };
  }

  async #run(question: Question, input: ProducerInput, emit: Emit, signal: AbortSignal): Promise<void> {
    const results = new Map<string, unknown>();
    let usage: Usage | null = null;
    const ask: NodeContext['ask'] = async (messages, onText = () => undefined) => {
      const reply = await callModel(this.#model, { ...input, messages }, signal, onText);
      usage = sum(usage, reply.usage);
      return reply.text;
    };

    for (const { name, node, dependencies } of this.#nodes) {
      const where = { node: name, task: NO_TASK };
      const context: NodeContext = {
        ...question,
        signal,
        ask,
        user: input.user,
        results: Object.fromEntries(dependencies.map((other) => [other, results.get(other)])),
        write: (text) => (text === '' ? undefined : emit({ type: 'text', text, ...where })),
        note: (text) => void emit({ type: 'extra', name: NOTE, value: { node: name, text } }),
      };
      await emit({ type: 'node', state: 'start', ...where });
      try {
        results.set(name, await node.run(context));
      } catch (error) {
        if (!signal.aborted) throw new StreamError({ ...this.#failureOf(error, name), node: name });
      }
      if (signal.aborted) return;
      await emit({ type: 'node', state: 'complete', ...where });
    }
    await emit({ type: 'finish', finishReason: 'stop', rawFinishReason: null, usage, sessionId: null });
  }

  #failureOf(error: unknown, node: string): Failure {
    if (error instanceof ModelFailure) return error.failure;
    if (error instanceof NodeFailure) return { code: 'provider', providerCode: 'node_failed', message: error.message };
    if (error instanceof DatabaseTrouble) {
      this.#observer.trouble("A catalog's database failed", error.cause);
      return { code: 'provider', status: 503, retryable: true, message: error.message };
    }
    this.#observer.threw(`The node ${node} failed`, error);
    return { code: 'provider', status: 500, message: "The node failed. The relay's log has the cause." };
  }
}

function sum(a: Usage | null, b: Usage | null): Usage | null {
  if (a === null || b === null) return a ?? b;
  return { inputTokens: a.inputTokens + b.inputTokens, outputTokens: a.outputTokens + b.outputTokens };
}
