import { isGranted, type User } from '../core/user.ts';

export type RefusalCode =
  | 'session_busy'
  | 'idempotency_key_reused'
  | 'too_many_runs'
  | 'too_many_readers'
  | 'not_found'
  | 'forbidden'
  | 'log_expired'
  | 'bad_cursor'
  | 'unavailable';

/** A request that the relay will not serve. Each door gives it its own protocol's shape. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly code: RefusalCode;
  /** The run that is in the way. */
  readonly runId: string | undefined;

  constructor(code: RefusalCode, message: string, runId?: string) {
    super(message);
    this.code = code;
    this.runId = runId;
  }
}

/** The same for one that is absent and one that is another user's. */
export function notFound(what: 'run' | 'session'): Refusal {
  return new Refusal('not_found', `There is no such ${what}`);
}

export function checkScope(user: User, scope: string | null): void {
  if (scope !== null && !isGranted(user, scope))
    throw new Refusal('forbidden', `The token does not grant the scope ${scope}`);
}
