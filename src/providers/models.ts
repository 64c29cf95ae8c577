import type { Dispatcher } from 'undici';
import { upstreamProducer } from './attempts.ts';
import { demoProducer } from './demo.ts';
import type { Producer } from './producer.ts';
import type { ModelSettings, UpstreamSettings } from './settings.ts';
import { Upstream } from './upstream.ts';

export interface Model {
  name: string;
  producer: Producer;
  allowParams: readonly string[];
}

/** The models that clients may name. */
export class Models {
  readonly #models: Map<string, Model>;
  readonly #defaultName: string;

  constructor(models: ModelSettings, defaultModel: string | undefined, dispatcher: Dispatcher) {
    const configured = Object.keys(models).length > 0 ? models : { demo: demoProducer };
    // One for each model, so that all who fall back on it share what is known of its health.
    const upstreams = new Map<string, Upstream>();
    const upstreamOf = (name: string): Upstream =>
      upstreams.getOrInsertComputed(name, () => new Upstream(name, models[name] as UpstreamSettings, dispatcher));
    const list = Object.entries(configured).map(([name, source]): Model => {
      if (typeof source === 'function') return { name, producer: source, allowParams: [] };
      const producer = upstreamProducer(upstreamOf(name), source.fallbacks.map(upstreamOf));
      return { name, producer, allowParams: source.allowParams };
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
