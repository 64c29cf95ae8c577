import { asObject } from '../core/json.ts';
import { reasonOf } from '../core/reason.ts';

const SQLITE_FULL = 13;
const POSTGRES_DISK_FULL = '53100';

/** The database failed, or cannot be reached. Every failure of a store's driver becomes one of these. */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  /** Whether it is out of disk space. */
  readonly isFull: boolean;

  constructor(cause: unknown) {
    super(reasonOf(cause), { cause });
    const { errcode, code } = asObject(cause);
    this.isFull = errcode === SQLITE_FULL || code === POSTGRES_DISK_FULL;
  }
}

export function throwStoreError(cause: unknown): never {
  throw new StoreError(cause);
}
