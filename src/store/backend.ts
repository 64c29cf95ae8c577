import type { RawBuilder } from 'kysely';
import type { RunStatus } from '../core/relay-types.ts';
import type { Db } from './schema.ts';

export interface EndingRow {
  runId: string;
  status: RunStatus;
  lastSeq: number;
  answer: string;
  error: string | null;
  timing: string | null;
  attempts: string | null;
  usage: string;
  uiOutput: string | null;
  /** The characters of `answer` and `uiOutput`. */
  size: number;
}

/** One commit of one instance. Batches count up from 1, and a repeated one changes nothing. */
export interface Append {
  instanceId: string;
  batch: number;
  leaseMs: number;
  entries: string;
  endings: EndingRow[];
}

/** `runs` orders admissions and revocations, and `logs` orders the moving and deleting of events. */
export type Lock = 'runs' | 'logs';

/** A hint to other instances. It may be lost, so each is backed by polling. */
export interface Hint {
  kind: 'journal' | 'stop';
  instanceId: string;
}

/** What differs between SQLite and PostgreSQL. */
export interface Backend {
  readonly db: Db;
  readonly now: RawBuilder<number>;
  /** Column definitions that a table needs ahead of its columns of text from users and models. */
  readonly beforeText: string;
  /** Whether confirmed commits can vanish, as when a replica that lags takes over. */
  readonly canFailOver: boolean;
  /**
   * Writes and renews the lease in one atomic step, if the batch is the next after the last one stored. Gives the last
   * batch that is then stored, or undefined if the lease is gone.
   */
  append(append: Append): Promise<number | undefined>;
  /** A transaction that holds these locks against all instances. */
  exclusively<T>(locks: [Lock, ...Lock[]], work: (db: Db) => Promise<T>): Promise<T>;
  /** A transaction that reads one unchanging state. */
  snapshot<T>(work: (db: Db) => Promise<T>): Promise<T>;
  hint(hint: Hint): Promise<void>;
  onHint(listener: (hint: Hint) => void): void;
  /** Removes what deleted rows have left in the database's files, as far as it can. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}
