import type { Answer } from '../../core/answer.ts';
import type { Ending, StreamEvent, Usage } from '../../core/events.ts';
import { asNumber, asObject, type JsonObject } from '../../core/json.ts';
import { clientCallsOf } from '../../core/parts.ts';
import type { Failure } from '../../core/stream-error.ts';
import { Thoughts } from '../../providers/thoughts.ts';
import { chatUsageOf } from '../../providers/usage.ts';
import { badRequest } from '../request-error.ts';
import { responseIdOf } from './ids.ts';
import type { Send, ToolType } from './item-writers.ts';
import { Output } from './output.ts';
import type { ResponseRequest, Tool } from './request.ts';

/** What a response repeats of its request. A stored response keeps it with its run, so it is part of the store's format. */
export interface Description extends JsonObject {
  background: boolean;
  previous_response_id: string | null;
  tools: Tool[];
}

/** Every stream of a response holds its description, and sends it three times. */
const MAX_DESCRIPTION_LENGTH = 1024 * 1024;

export function describe(request: ResponseRequest, model: string): Description {
  const description = {
    created_at: Math.floor(Date.now() / 1000),
    model,
    background: request.background ?? false,
    store: request.store ?? true,
    previous_response_id: request.previous_response_id || null,
    instructions: request.instructions ?? null,
    metadata: request.metadata ?? {},
    max_output_tokens: request.max_output_tokens ?? null,
    temperature: request.temperature ?? null,
    top_p: request.top_p ?? null,
    reasoning: request.reasoning ?? null,
    text: { ...request.text, format: request.text?.format ?? { type: 'text' } },
    tools: request.tools ?? [],
    tool_choice: request.tool_choice ?? 'auto',
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    truncation: request.truncation ?? 'disabled',
  };
  if (JSON.stringify(description).length <= MAX_DESCRIPTION_LENGTH) return description;
  throw badRequest(
    'instructions',
    `with tools and text must not pass the limit of ${MAX_DESCRIPTION_LENGTH} characters`,
  );
}

/** What a response needs that is in its run's events and not in its answer. */
export class Extras {
  readonly thoughts: Thoughts = new Thoughts();
  /** In the upstream's own form. */
  usage: JsonObject | undefined = undefined;

  add(event: StreamEvent): void {
    this.thoughts.add(event);
    if (event.type === 'extra' && event.name === 'usage') this.usage = asObject(event.value);
  }
}

/** The API's response object, as its output grows and once it has ended. */
export class ResponseObject {
  status: 'in_progress' | 'completed' | 'incomplete' | 'failed' | 'cancelled' = 'in_progress';
  readonly output: Output;
  readonly #id: string;
  readonly #description: Description;
  #outcome: JsonObject = {};

  constructor(runId: string, description: Description, send: Send, clientTools: Tool[] = description.tools) {
    this.#id = responseIdOf(runId);
    this.#description = description;
    this.output = new Output(runId, new Map<string, ToolType>(clientTools.map(({ name, type }) => [name, type])), send);
  }

  finish(ending: Ending, extras: Extras): void {
    const reason = this.output.finish(ending, extras.thoughts);
    this.status = reason ? 'incomplete' : 'completed';
    this.#outcome = { incomplete_details: reason ? { reason } : null, usage: usageOf(ending.usage, extras) };
  }

  fail({ code, providerCode, message }: Failure, usage: Usage | null, extras: Extras): void {
    if (providerCode === 'retracted') this.output.items.length = 0;
    this.output.abandon();
    this.status = code === 'aborted' ? 'cancelled' : 'failed';
    this.#outcome = { error: { code: providerCode ?? code, message }, usage: usageOf(usage, extras) };
  }

  toJSON(): JsonObject {
    return {
      id: this.#id,
      object: 'response',
      status: this.status,
      ...this.#description,
      output: this.output.items,
      error: null,
      incomplete_details: null,
      usage: null,
      ...this.#outcome,
    };
  }
}

export interface Outcome {
  answer: Answer;
  error: Failure | null;
  hasEnded: boolean;
}

/** A whole response from its answer, which holds no text that was taken back. */
export function responseOf(runId: string, description: Description, outcome: Outcome, extras: Extras): ResponseObject {
  const { answer, error, hasEnded } = outcome;
  const clientCalls = new Set(clientCallsOf(answer.parts));
  const serverTools = new Set(
    answer.parts.flatMap((part) => (part.type === 'tool-call' && !clientCalls.has(part) ? [part.name] : [])),
  );
  const clientTools = description.tools.filter(({ name }) => !serverTools.has(name));
  const response = new ResponseObject(runId, description, () => {}, clientTools);
  for (const [index, part] of answer.parts.entries())
    response.output.add(part.type === 'partial-call' ? { ...part, type: 'tool-delta', index } : part);
  if (error) response.fail(error, answer.usage, extras);
  else if (hasEnded) response.finish(answer, extras);
  return response;
}

function usageOf(usage: Usage | null, extras: Extras): JsonObject | null {
  if (usage === null) return null;
  const { prompt_tokens, prompt_tokens_details, completion_tokens_details } = chatUsageOf(usage, extras.usage);
  const [input_tokens, output_tokens] = [Number(prompt_tokens), usage.outputTokens];
  const { cached_tokens, cache_write_tokens } = asObject(prompt_tokens_details);
  const written = asNumber(cache_write_tokens ?? extras.usage?.cache_creation_input_tokens);
  const reasoning = usage.reasoningTokens ?? asNumber(asObject(completion_tokens_details).reasoning_tokens);
  return {
    input_tokens,
    input_tokens_details: {
      cached_tokens: usage.cachedTokens ?? asNumber(cached_tokens) ?? 0,
      cache_write_tokens: written ?? 0,
    },
    output_tokens,
    output_tokens_details: { reasoning_tokens: reasoning ?? 0 },
    total_tokens: input_tokens + output_tokens,
  };
}
