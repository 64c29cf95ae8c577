import type { Producer } from '../../providers/producer.ts';
import type { Observer } from '../../runs/types.ts';
import { Dataset } from './dataset.ts';
import { describeNode } from './nodes/describe.ts';
import { generateNode } from './nodes/generate.ts';
import { recommendNode } from './nodes/recommend.ts';
import { type OpenCatalog, openCatalog } from './open-catalog.ts';
import { Pipeline } from './pipeline.ts';
import type { CatalogSettings, PipelineSettings } from './settings.ts';

export interface Nl2sqlService {
  /** By `<bbk>/<domain>`, and under `undefined` for the catalogs that serve any scope. */
  readonly pipelines: ReadonlyMap<string | undefined, Pipeline>;
  close(): Promise<void>;
}

/** Reads the catalogs, and builds a pipeline for each scope. With no catalogs there are no pipelines. */
export async function openNl2sql(
  catalogs: CatalogSettings[],
  settings: PipelineSettings,
  model: Producer,
  observer: Observer,
): Promise<Nl2sqlService> {
  const opened: OpenCatalog[] = [];
  const close = async (): Promise<void> => {
    await Promise.all(opened.map(({ live }) => live?.close()));
  };
  try {
    for (const catalog of catalogs) opened.push(await openCatalog(catalog));
    const pipelines = new Map<string | undefined, Pipeline>();
    for (const [scope, own] of Map.groupBy(opened, scopeOf))
      pipelines.set(scope, pipelineOf(new Dataset(own), settings, model, observer));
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
