import type { Dispatcher } from 'undici';
import type { JsonObject } from '../core/json.ts';
import { upstreamProducer } from './attempts.ts';
import { demoProducer } from './demo.ts';
import type { Policy } from './policy.ts';
import type { Producer } from './producer.ts';
import type { ModelSettings, UpstreamSettings } from './settings.ts';
import { Upstream } from './upstream.ts';

export interface Model {
  name: string;
  /** Runs the model that its input names. A door may wrap this, and `beforeRun` can still choose another model. */
  producer: Producer;
  allowParams: readonly string[];
  policy: Policy;
  /** The `params` of its own settings, then those of each of its fallbacks. */
  configuredParams: readonly JsonObject[];
}

/** The models that clients may name. */
export class Models {
  readonly #models: Map<string, Model>;
  readonly #defaultName: string;

  constructor(models: ModelSettings, defaultModel: string | undefined, dispatcher: Dispatcher, policy: Policy = {}) {
    const configured = Object.keys(models).length > 0 ? models : { demo: demoProducer };
    // One for each model, so that all who fall back on it share what is known of its health.
    const upstreams = new Map<string, Upstream>();
    const upstreamOf = (name: string): Upstream =>
      upstreams.getOrInsertComputed(name, () => new Upstream(name, models[name] as UpstreamSettings, dispatcher));
    const producers = new Map<string, Producer>();
    const producer: Producer = (input, emit, signal) => (producers.get(input.model) as Producer)(input, emit, signal);
    const list = Object.entries(configured).map(([name, source]): Model => {
      if (typeof source === 'function') {
        producers.set(name, source);
        return { name, producer, allowParams: [], policy, configuredParams: [{}] };
      }
      const [first, fallbacks] = [upstreamOf(name), source.fallbacks.map(upstreamOf)];
      producers.set(name, upstreamProducer(first, fallbacks));
      return {
        name,
        producer,
        allowParams: source.allowParams,
        policy: { ...policy, ...source.policy },
        configuredParams: [first, ...fallbacks].map(({ settings }) => settings.params ?? {}),
      };
    });
    this.#models = new Map(list.map((model) => [model.name, model]));
    this.#defaultName = defaultModel ?? (list[0] as Model).name;
  }

  /** The default comes first. */
  get names(): string[] {
    return [...new Set([this.#defaultName, ...this.#models.keys()])];
  }

  /** With no name, the default. */
  get(name: string | null | undefined): Model | undefined {
    return this.#models.get(name ?? this.#defaultName);
  }
}
