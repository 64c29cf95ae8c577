import { asObject, asString, parseJson } from '../core/json.ts';
import { reasonOf } from '../core/reason.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';
import { describeError } from '../decode/provider-error.ts';

export interface ResponseHead {
  status: number;
  header(name: string): string | null | undefined;
}

/** An error body is read this far and no further. */
const MAX_ERROR_BODY = 64 * 1024;

const MAX_PLAIN_MESSAGE = 300;

export function headOf(response: Response): ResponseHead {
  return { status: response.status, header: (name) => response.headers.get(name) };
}

export function requestIdOf(head: ResponseHead): string | undefined {
  return head.header('x-request-id') || head.header('request-id') || undefined;
}

/** Gathers the body of a response whose status is not 2xx. */
export class ErrorBody {
  readonly #head: ResponseHead;
  readonly #utf8 = new TextDecoder();
  #text = '';

  constructor(head: ResponseHead) {
    this.#head = head;
  }

  /** False once it has enough. */
  add(chunk: Uint8Array | string): boolean {
    this.#text += typeof chunk === 'string' ? chunk : this.#utf8.decode(chunk, { stream: true });
    return this.#text.length <= MAX_ERROR_BODY;
  }

  get failure(): Failure {
    return httpFailure(this.#head, this.#text);
  }
}

/** Describes a response whose status is not 2xx. */
export function httpFailure(head: ResponseHead, body: string): Failure {
  const { status } = head;
  // The JSON may be wrapped in an SSE frame or, from Gemini, in an array.
  const json = parseJson(body.slice(body.indexOf('{'), body.lastIndexOf('}') + 1));
  const plain = body.length <= MAX_PLAIN_MESSAGE && !/[<{\0]/.test(body) ? body.trim() : '';
  const reported = describeError(json, plain ? `HTTP ${status}: ${plain}` : `HTTP ${status}`);
  const failure = { ...reported, status, retryAfterMs: retryAfterOf(head), requestId: requestIdOf(head) };

  if (status === 401 || reported.code === 'unauthorized') return { ...failure, code: 'unauthorized', status: 401 };
  if (reported.code === 'quota_exhausted') return failure;
  if (status === 429)
    return { ...failure, code: 'rate_limited', retryable: reported.providerCode !== 'insufficient_quota' };
  return { ...failure, retryable: status === 408 || status >= 500 };
}

/** Describes a connection that failed, before or after its response began. */
export function connectionFailure(cause: unknown, hasResponse: boolean): Failure {
  if (cause instanceof StreamError) return { ...cause.toJSON(), cause: cause.cause };
  if (asObject(cause).name === 'AbortError') return { code: 'aborted', message: 'The stream was aborted', cause };
  // `fetch` says only "fetch failed", and keeps the reason in its cause. A code, unlike a message, names no address.
  const root = asObject(cause).cause ?? cause;
  const reason = asString(asObject(root).code) || reasonOf(root);
  return hasResponse
    ? { code: 'truncated', message: `The connection broke before the answer ended (${reason})`, cause }
    : { code: 'network', message: `Could not reach the server (${reason})`, cause };
}

function retryAfterOf(head: ResponseHead): number | undefined {
  const value = head.header('retry-after');
  const ms = head.header('retry-after-ms');
  const delay = ms
    ? Number(ms)
    : value && (Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : +value * 1000);
  return typeof delay === 'number' && Number.isFinite(delay) ? Math.max(delay, 0) : undefined;
}
