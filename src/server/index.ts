export type { User } from '../core/user.ts';
export { type Catalog, createCatalog, type Recommendation } from '../nl2sql/catalog/catalog.ts';
export type { DatabaseInput } from '../nl2sql/catalog/schema.ts';
export { type NodeContext, NodeFailure, type PipelineNode } from '../nl2sql/service/node.ts';
export type { DatasetInfo } from '../nl2sql/service/nodes/describe.ts';
export type { Emit, Producer, ProducerInput } from '../providers/producer.ts';
export type { FinishedRun } from '../runs/types.ts';
export { createRelay, type RelayServer } from './create-relay.ts';
export type { Authenticate, RelayOptions } from './options.ts';
