import { type RawBuilder, sql } from 'kysely';
import type { Backend } from './backend.ts';
import { IS_RUNNING } from './schema.ts';

/** Which processes are alive, by the database's clock. */
export class Leases {
  readonly #backend: Backend;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  async take(id: string, leaseMs: number): Promise<void> {
    await this.#backend.db
      .insertInto('tw_instances')
      .values({ id, lease_until: this.#in(leaseMs), batch: 0 })
      .execute();
  }

  /** Gives the instance's last stored batch, or undefined if the lease was revoked. One that lapsed unnoticed is still good. */
  async renew(id: string, leaseMs: number): Promise<number | undefined> {
    const row = await this.#backend.db
      .updateTable('tw_instances')
      .set({ lease_until: this.#in(leaseMs) })
      .where('id', '=', id)
      .returning('batch')
      .executeTakeFirst();
    return row?.batch;
  }

  async release(id: string): Promise<void> {
    await this.#backend.exclusively(['runs'], (db) => db.deleteFrom('tw_instances').where('id', '=', id).execute());
  }

  /** Revokes the leases that have lapsed, and returns the instances with no lease that have left work behind. */
  async revokeLapsed(): Promise<string[]> {
    const { db, now } = this.#backend;
    const leased = db.selectFrom('tw_instances').select('id');
    if (await leased.where('lease_until', '<', now).executeTakeFirst()) {
      // The lock keeps a run from being admitted under a lease that is going.
      await this.#backend.exclusively(['runs'], (held) =>
        held.deleteFrom('tw_instances').where('lease_until', '<', now).execute(),
      );
    }
    const rows = await db
      .selectFrom('tw_runs')
      .select('instance_id')
      .where(IS_RUNNING)
      .where('instance_id', 'not in', leased)
      .union(db.selectFrom('tw_journal').select('instance_id').where('instance_id', 'not in', leased))
      .execute();
    return rows.map((row) => row.instance_id);
  }

  #in(ms: number): RawBuilder<number> {
    return sql<number>`${this.#backend.now} + ${ms}`;
  }
}
