import { demoSqlProducer } from '../nl2sql/service/demo.ts';
import { demoProducer } from '../providers/demo.ts';
import { createDispatcher } from '../providers/dispatcher.ts';
import { Models as ConfiguredModels, type Model } from '../providers/models.ts';
import { HttpError } from './http-error.ts';
import type { Settings } from './options.ts';

export type { Model };

export class Models extends ConfiguredModels {
  /** The one that writes SQL. */
  readonly forSql: Model;
  readonly close: () => Promise<void>;

  constructor({ models, defaultModel, nl2sql }: Settings, dispatcher = createDispatcher()) {
    super(models, defaultModel, dispatcher);
    this.close = () => dispatcher.destroy();
    const forSql = this.find(nl2sql.model);
    this.forSql = forSql.producer === demoProducer ? { ...forSql, producer: demoSqlProducer } : forSql;
  }

  find(name: string | null | undefined, statusIfUnknown = 400): Model {
    const model = this.get(name);
    if (model !== undefined) return model;
    const code = statusIfUnknown === 404 ? 'model_not_found' : 'bad_request';
    throw new HttpError(statusIfUnknown, code, `model must be one of: ${this.names.join(', ')}`, { field: 'model' });
  }
}
