export { type Catalog, createCatalog, type Recommendation } from '../pipeline/catalog/catalog.ts';
export type { DatabaseInput } from '../pipeline/catalog/schema.ts';
export { type NodeContext, NodeFailure, type PipelineNode } from '../pipeline/node.ts';
export type { DatasetInfo } from '../pipeline/nodes/describe.ts';
export type { FinishedRun } from '../relay/types.ts';
export type { Emit, Producer, ProducerInput, User } from '../upstream/producer.ts';
export { createRelay, type RelayServer } from './create-relay.ts';
export type { Authenticate, RelayOptions } from './options.ts';
