import type { Dispatcher } from 'undici';
import { demoProducer } from './demo.ts';
import type { Producer } from './producer.ts';
import type { ModelSettings } from './settings.ts';
import { upstreamProducer } from './upstream.ts';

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
    const list = Object.entries(configured).map(([name, source]): Model => {
      if (typeof source === 'function') return { name, producer: source, allowParams: [] };
      const producer = upstreamProducer({ ...source, model: source.model ?? name }, dispatcher);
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
