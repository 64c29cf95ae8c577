import type { Dispatcher } from 'undici';
import { demoSqlProducer } from '../pipeline/demo.ts';
import { demoProducer } from '../upstream/demo.ts';
import type { Producer } from '../upstream/producer.ts';
import { createDispatcher, upstreamProducer } from '../upstream/upstream.ts';
import { HttpError } from './http-error.ts';
import type { Settings } from './options.ts';

export interface Model {
  name: string;
  producer: Producer;
  allowParams: readonly string[];
}

/** The models that clients may name. */
export class Models {
  /** The one that writes SQL. */
  readonly forSql: Model;
  readonly #models: Map<string, Model>;
  readonly #defaultName: string;
  readonly #dispatcher: Dispatcher = createDispatcher();

  constructor({ models, defaultModel, nl2sql }: Settings) {
    const configured = Object.keys(models).length > 0 ? models : { demo: demoProducer };
    const list = Object.entries(configured).map(([name, source]): Model => {
      if (typeof source === 'function') return { name, producer: source, allowParams: [] };
      const producer = upstreamProducer({ ...source, model: source.model ?? name }, this.#dispatcher);
      return { name, producer, allowParams: source.allowParams };
    });
    this.#models = new Map(list.map((model) => [model.name, model]));
    this.#defaultName = defaultModel ?? (list[0] as Model).name;
    const forSql = this.find(nl2sql.model);
    this.forSql = forSql.producer === demoProducer ? { ...forSql, producer: demoSqlProducer } : forSql;
  }

  /** The default comes first. */
  get names(): string[] {
    return [...new Set([this.#defaultName, ...this.#models.keys()])];
  }

  find(name: string | null | undefined, statusIfUnknown = 400): Model {
    const model = this.#models.get(name ?? this.#defaultName);
    if (model !== undefined) return model;
    const code = statusIfUnknown === 404 ? 'model_not_found' : 'bad_request';
    throw new HttpError(statusIfUnknown, code, `model must be one of: ${this.names.join(', ')}`, { field: 'model' });
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
