import type { JsonObject } from '../core/json.ts';
import { isAllowedParam } from '../doors/fields.ts';
import { badRequest } from '../doors/request-error.ts';
import type { Model, Models } from '../providers/models.ts';
import {
  CHOICE_COUNTS,
  isTokenLimit,
  isWithin,
  type Policy,
  SYSTEM_PROMPTS,
  withSystem,
  withTokenCap,
} from '../providers/policy.ts';
import type { Producer } from '../providers/producer.ts';
import type { RunRequest } from '../runs/starter.ts';
import type { Observer } from '../runs/types.ts';
import { askBeforeRun, type BeforeRun } from './before-run.ts';

/** Fields of Chat Completions, beyond the usual ones, that neither lengthen an answer nor instruct the model. */
const HARMLESS: ReadonlySet<string> = new Set(
  `user user_id safety_identifier store metadata service_tier functions function_call modalities audio
  prompt_cache_key prompt_cache_options prompt_cache_retention`.split(/\s+/),
);

/** What the operator has a say in before a run starts: first `beforeRun`, and then the policy of the run's model. */
export class Rules {
  readonly #beforeRun: BeforeRun | undefined;
  readonly #models: Models;
  readonly #observer: Observer;

  constructor(beforeRun: BeforeRun | undefined, models: Models, observer: Observer) {
    this.#beforeRun = beforeRun;
    this.#models = models;
    this.#observer = observer;
  }

  get hasHook(): boolean {
    return this.#beforeRun !== undefined;
  }

  /** Gives the request that is to be run, or throws the refusal. */
  async apply(asked: RunRequest): Promise<RunRequest> {
    const clientFields = Object.keys(asked.params);
    const { request, system } = this.#beforeRun
      ? await askBeforeRun(this.#beforeRun, asked, this.#models, this.#observer)
      : { request: asked, system: undefined };
    const model = this.#models.get(request.model.name) as Model;
    const policy = { ...model.policy, system: system ?? model.policy.system };
    if (Object.values(policy).every((value) => value === undefined)) return request;

    const { params } = request;
    for (const name of clientFields) checkField(name, params[name], policy, model);
    return {
      ...request,
      params: capped(params, policy, model),
      model: { name: model.name, producer: instructed(request.model.producer, policy) },
    };
  }
}

function checkField(name: string, value: unknown, { system, maxTokens, maxChoices }: Policy, model: Model): void {
  if (value === undefined || value === null || (maxTokens !== undefined && isTokenLimit(name))) return;
  if (maxChoices !== undefined && CHOICE_COUNTS.includes(name) && !isWithin(value, maxChoices)) {
    throw badRequest(name, `must be a whole number from 1 to ${maxChoices}`);
  }
  if (system !== undefined && SYSTEM_PROMPTS.includes(name)) {
    throw badRequest(name, "cannot be set by a client: it comes from the relay's settings");
  }
  // Upstreams keep adding ways to say the same things, such as `extra_body` and `chat_template_kwargs`.
  if (!isAllowedParam(name, model) && !HARMLESS.has(name)) {
    throw badRequest(name.slice(0, 64), "is not allowed by the model's policy. List it in the model's allowParams.");
  }
}

function capped(params: JsonObject, { maxTokens }: Policy, model: Model): JsonObject {
  return maxTokens === undefined ? params : withTokenCap(params, maxTokens, model.configuredParams);
}

/** Only a producer is given the whole prompt, with what the session's earlier turns have stored. */
function instructed(producer: Producer, { system }: Policy): Producer {
  return system === undefined ? producer : (input, emit, signal) => producer(withSystem(input, system), emit, signal);
}
