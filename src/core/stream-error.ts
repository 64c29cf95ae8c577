import { type Answer, AnswerBuilder } from './answer.ts';

export const ERROR_CODES = [
  'truncated',
  'timeout',
  'unauthorized',
  'rate_limited',
  'quota_exhausted',
  'provider',
  'malformed',
  'too_large',
  'network',
  'aborted',
  'interrupted',
] as const;

export type StreamErrorCode = (typeof ERROR_CODES)[number];

/** Why a stream failed, as plain data. */
export interface Failure {
  code: StreamErrorCode;
  message: string;
  status?: number;
  providerCode?: string;
  retryable?: boolean;
  retryAfterMs?: number;
  requestId?: string;
  node?: string;
  line?: number;
  cause?: unknown;
}

const RETRYABLE: ReadonlySet<StreamErrorCode> = new Set([
  'truncated',
  'timeout',
  'rate_limited',
  'network',
  'interrupted',
]);

const IMPLIED_STATUS: Partial<Record<StreamErrorCode, number>> = { unauthorized: 401, rate_limited: 429, timeout: 504 };

export class StreamError extends Error {
  override readonly name = 'StreamError';
  readonly code: StreamErrorCode;
  /** The HTTP status, where there was one or the code implies one. */
  readonly status: number | undefined;
  /** The provider's own code, as a string. */
  readonly providerCode: string | undefined;
  /** Whether the same request may succeed if sent again. */
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  readonly requestId: string | undefined;
  /** The pipeline node that failed. */
  readonly node: string | undefined;
  /** The line of the body at which decoding stopped, from 1. */
  readonly line: number | undefined;
  /** All that arrived before the failure. Not enumerable, so that logging an error does not log the answer. */
  declare readonly partial: Answer;

  constructor(failure: Failure, partial: Answer = new AnswerBuilder().build()) {
    super(failure.message, failure.cause === undefined ? undefined : { cause: failure.cause });
    this.code = failure.code;
    this.status = failure.status ?? IMPLIED_STATUS[failure.code];
    this.providerCode = failure.providerCode;
    this.retryable = failure.retryable ?? RETRYABLE.has(failure.code);
    this.retryAfterMs = failure.retryAfterMs;
    this.requestId = failure.requestId;
    this.node = failure.node;
    this.line = failure.line;
    Object.defineProperty(this, 'partial', { value: partial });
  }

  /** The fields that may be stored or sent on: neither the cause nor the answer. */
  toJSON(): Failure {
    const { code, message, status, providerCode, retryable, retryAfterMs, requestId, node } = this;
    return { code, message, status, providerCode, retryable, retryAfterMs, requestId, node };
  }
}
