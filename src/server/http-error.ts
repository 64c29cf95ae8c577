import { Refusal, type RefusalCode } from '../runs/refusal.ts';

/** A request that gets an error status. Its message is for the client. */
export class HttpError extends Error {
  readonly status: number;
  readonly code: string;
  readonly details: { field?: string; run_id?: string };

  constructor(status: number, code: string, message: string, details: HttpError['details'] = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/** An error's body in a door's own protocol. */
export type ErrorShape = (error: HttpError) => object | string;

/** FastAPI's. */
export const detailShape: ErrorShape = ({ status, message }) => ({
  detail: status === 429 ? '服务器繁忙，请稍后再试' : message,
});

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

export function badRequest(field: string, complaint: string): HttpError {
  return new HttpError(400, 'bad_request', `${field} ${complaint}`, { field });
}

/** The error to send, or undefined for one that no request should cause. */
export function expectedError(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  if (!(error instanceof Refusal)) return undefined;
  return new HttpError(REFUSAL_STATUS[error.code], error.code, error.message, { run_id: error.runId });
}

/** What is left comes from the store's driver, unless it is a mistake in code. */
export function unexpectedError(error: unknown): HttpError {
  if (error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError) {
    return new HttpError(500, 'internal', 'The relay failed. Its log has the cause under this request id.');
  }
  const { code, errcode } = error as { code?: string; errcode?: number };
  // PostgreSQL's 53100 is disk_full.
  const problem = errcode === 13 || code === '53100' ? 'is out of disk space' : 'is unavailable';
  return new HttpError(503, 'store_unavailable', `The relay's store ${problem}. Try again shortly.`);
}
