export type { FinishedRun } from '../relay/types.ts';
export type { Emit, Producer, ProducerInput, User } from '../upstream/producer.ts';
export { createRelay, type RelayServer } from './create-relay.ts';
export type { Authenticate, RelayOptions } from './options.ts';
