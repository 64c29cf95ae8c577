import { Refusal, type RefusalCode } from '../runs/refusal.ts';
import { StoreError } from '../store/store-error.ts';

/** A request that gets an error status. Its message is for the client. */
export class RequestError extends Error {
  override readonly name = 'RequestError';
  readonly status: number;
  readonly code: string;
  readonly details: { field?: string; run_id?: string };
  readonly headers: Record<string, string> = {};

  constructor(status: number, code: string, message: string, details: RequestError['details'] = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

const REFUSAL_STATUS: Record<RefusalCode, number> = {
  bad_cursor: 400,
  forbidden: 403,
  not_found: 404,
  session_busy: 409,
  log_expired: 410,
  idempotency_key_reused: 422,
  too_many_runs: 429,
  too_many_readers: 429,
  unavailable: 503,
};

export function badRequest(field: string, complaint: string): RequestError {
  return new RequestError(400, 'bad_request', `${field} ${complaint}`, { field });
}

/** What to tell the client, or undefined for an error that only a mistake in code can cause. */
export function toRequestError(error: unknown): RequestError | undefined {
  if (error instanceof RequestError) return error;
  if (error instanceof Refusal) {
    return new RequestError(REFUSAL_STATUS[error.code], error.code, error.message, { run_id: error.runId });
  }
  if (!(error instanceof StoreError)) return undefined;
  if (error.isDamaged)
    return new RequestError(500, 'store_damaged', "The relay's store is damaged. Its log has the cause.");
  const problem = error.isFull ? 'is out of disk space' : 'is unavailable';
  return new RequestError(503, 'store_unavailable', `The relay's store ${problem}. Try again shortly.`);
}

/** The error shape of the relay's own routes. */
export function nativeShape({ code, message, details }: RequestError): object {
  return { error: { code, message, ...details } };
}

/** The error shape of FastAPI, whose clients show the `detail` of a 429 to their users as it is. */
export function detailShape({ status, message }: RequestError): object {
  return { detail: status === 429 ? '服务器繁忙，请稍后再试' : message };
}
