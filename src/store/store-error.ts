import { asObject } from '../core/json.ts';
import { reasonOf } from '../core/reason.ts';

// SQLite's result codes, and PostgreSQL's SQLSTATEs.
const FULL: ReadonlySet<unknown> = new Set([13, '53100']);
const DATA_CORRUPTED = 'XX001';
const DAMAGED: ReadonlySet<unknown> = new Set([11, 26, DATA_CORRUPTED, 'XX002']);

/** The database failed, or cannot be reached. Every failure of a store's driver becomes one of these. */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  /** Whether it is out of disk space. */
  readonly isFull: boolean;
  /** Whether what was asked for is lost or garbled, so that asking again cannot help. */
  readonly isDamaged: boolean;

  constructor(cause: unknown) {
    super(reasonOf(cause), { cause });
    const { errcode, code } = asObject(cause);
    // The higher bytes of SQLite's code only give detail.
    const kind = typeof errcode === 'number' ? errcode & 0xff : code;
    this.isFull = FULL.has(kind);
    this.isDamaged = DAMAGED.has(kind);
  }
}

export function throwStoreError(cause: unknown): never {
  throw new StoreError(cause);
}

/** For damage that the database itself did not notice. */
export function damaged(message: string): StoreError {
  return new StoreError({ message, code: DATA_CORRUPTED });
}

export function isDamage(error: unknown): error is StoreError {
  return error instanceof StoreError && error.isDamaged;
}
