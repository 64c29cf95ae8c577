export type { AnswerStream } from './client/answer-stream.ts';
export type { ByteSource } from './client/body-feed.ts';
export { type CaptureOptions, type CaptureReport, decodeCapture } from './client/capture.ts';
export { type FetchSseOptions, fetchSse } from './client/fetch-sse.ts';
export {
  type DialogRecord,
  type PushMessage,
  type PushOptions,
  type PushResult,
  pushStream,
} from './client/push-stream.ts';
export { type FetchStreamOptions, fetchStream, readStream } from './client/read-stream.ts';
export { type AskOptions, RelayClient, type RelayClientOptions } from './client/relay-client.ts';
export type { ReadOptions } from './client/response-decoder.ts';
export { type ResumingFetchOptions, resumingFetch } from './client/resuming-fetch.ts';
export type { RunStream } from './client/run-feed.ts';
export { type SseOutcome, type SseResponseOptions, sseResponse } from './client/sse-response.ts';
export type { Answer } from './core/answer.ts';
export type {
  AnswerEvent,
  ApprovalEvent,
  DataEvent,
  ExtraEvent,
  FailureEvent,
  FileEvent,
  FinishEvent,
  FinishReason,
  NodeEvent,
  ReplaceEvent,
  ResetEvent,
  Source,
  SourceEvent,
  StartEvent,
  StepEvent,
  StreamEvent,
  TextEvent,
  ToolCall,
  ToolCallEvent,
  ToolDeltaEvent,
  ToolResultEvent,
  Usage,
} from './core/events.ts';
export type { Message } from './core/messages.ts';
export { clientCallsOf, joinSteps, type Part, type PartialCallPart, type TextPart } from './core/parts.ts';
export type {
  HistoryMessage,
  RunInfo,
  RunStatus,
  RunTiming,
  SessionHistory,
  SessionInfo,
  SessionList,
  UsageOptions,
  UsageReport,
  UsageRow,
} from './core/relay-types.ts';
export { type Failure, StreamError, type StreamErrorCode } from './core/stream-error.ts';
export type { AnswerWriter, CustomDialect } from './decode/custom-dialect.ts';
export { createDecoder, type DecodeOptions, type Decoder, type DecoderOptions } from './decode/decoder.ts';
export { DIALECT_NAMES, type DialectName } from './decode/registry.ts';
export { encodeSse, SSE_HEADERS, type SseMessage } from './sse/encode.ts';
export { EventTooLargeError } from './sse/limit.ts';
export { createSseParser, type SseEvent, type SseParser, type SseParserOptions } from './sse/parser.ts';
