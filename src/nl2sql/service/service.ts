import type { Producer } from '../../providers/producer.ts';
import type { Observer } from '../../runs/types.ts';
import { openSource } from '../engines/open.ts';
import { Dataset, type DatasetPart } from './dataset.ts';
import { describeNode } from './nodes/describe.ts';
import { generateNode } from './nodes/generate.ts';
import { recommendNode } from './nodes/recommend.ts';
import { Pipeline } from './pipeline.ts';
import type { CatalogSettings, PipelineSettings } from './settings.ts';

export interface Nl2sqlService {
  /** By `<bbk>/<domain>`, and under `undefined` for the catalogs that serve any scope. */
  readonly pipelines: ReadonlyMap<string | undefined, Pipeline>;
  close(): Promise<void>;
}

const SAMPLE: Omit<CatalogSettings, 'source'> & { source?: undefined } = { glossary: {}, sampleRows: 0 };

/** Reads the catalogs, and builds a pipeline for each scope. */
export async function openNl2sql(
  catalogs: CatalogSettings[],
  settings: PipelineSettings,
  model: Producer,
  observer: Observer,
): Promise<Nl2sqlService> {
  const parts = new Map<string | undefined, DatasetPart[]>();
  const close = async (): Promise<void> => {
    await Promise.all([...parts.values()].flat().map(({ live }) => live?.close()));
  };
  try {
    for (const catalog of catalogs.length > 0 ? catalogs : [SAMPLE]) {
      const scope = scopeOf(catalog);
      const opened = await openSource(catalog.source);
      if (opened.live)
        opened.databases = opened.databases.map((database) => ({ ...database, db: catalog.db ?? database.db }));
      parts.set(scope, [...(parts.get(scope) ?? []), { ...catalog, ...opened }]);
    }
    const pipelines = new Map(
      [...parts].map(([scope, own]) => [scope, pipelineOf(new Dataset(own), settings, model, observer)]),
    );
    return { pipelines, close };
  } catch (error) {
    await close();
    throw error;
  }
}

export function scopeOf({ bbk, domain }: { bbk?: string; domain?: string }): string | undefined {
  return bbk === undefined || domain === undefined ? undefined : `${bbk}/${domain}`;
}

function pipelineOf(dataset: Dataset, settings: PipelineSettings, model: Producer, observer: Observer): Pipeline {
  const builtIn = [recommendNode(dataset, settings), describeNode(dataset, settings), generateNode(dataset)];
  const kept = builtIn.filter(({ name }) => !settings.nodes.some((node) => node.name === name));
  return new Pipeline([...kept, ...settings.nodes], model, observer);
}
