export { NL2SQLClient, type NL2SQLRequest } from './client.ts';
export { type NL2SQLEvent, NL2SQLEventType, NL2SQLNode } from './events.ts';
export { SSEParser } from './parser.ts';
export type { NL2SQLClientOptions, NL2SQLQuestion } from './request.ts';
export type { NL2SQLResult, NodeResult } from './result.ts';
