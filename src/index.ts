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
export type {
  HistoryMessage,
  Message,
  RunInfo,
  RunStatus,
  RunTiming,
  SessionHistory,
  SessionInfo,
  SessionList,
} from './client/relay-types.ts';
export type { ReadOptions } from './client/response-reader.ts';
export type { RunStream } from './client/run-feed.ts';
export { type SseOutcome, type SseResponseOptions, sseResponse } from './client/sse-response.ts';
export { createDecoder, type DecodeOptions, type Decoder, type DecoderOptions } from './dialects/decoder.ts';
export { DIALECT_NAMES, type DialectName } from './dialects/registry.ts';
export type { Answer } from './events/answer.ts';
export type {
  AnswerEvent,
  ExtraEvent,
  FailureEvent,
  FinishEvent,
  FinishReason,
  NodeEvent,
  ReplaceEvent,
  StartEvent,
  StreamEvent,
  TextEvent,
  ToolCall,
  ToolCallEvent,
  ToolDeltaEvent,
  Usage,
} from './events/events.ts';
export { type Failure, StreamError, type StreamErrorCode } from './events/stream-error.ts';
export { encodeSse, SSE_HEADERS, type SseMessage } from './sse/encode.ts';
export { EventTooLargeError } from './sse/limit.ts';
export { createSseParser, type SseEvent, type SseParser, type SseParserOptions } from './sse/parser.ts';
