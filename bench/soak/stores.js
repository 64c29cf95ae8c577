import { statSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { query, startPostgres } from '../../test/support/postgres.js';
import { scratchFile } from '../../test/support/processes.js';

/** Each makes an empty store, and resolves `{location, select, bytes}`. Sizes leave out the write-ahead log. */
export const STORES = {
  async sqlite() {
    const location = scratchFile('relay.db');
    const select = async (text) => {
      const connection = new DatabaseSync(location, { readOnly: true });
      const row = connection.prepare(text).get();
      connection.close();
      return row;
    };
    return { location, select, bytes: async () => statSync(location).size };
  },

  async postgres() {
    const location = await (await startPostgres()).createDatabase();
    const select = async (text) => (await query(location, text))[0];
    const size = 'select sum(pg_total_relation_size(relid)) as bytes from pg_stat_user_tables';
    return { location, select, bytes: async () => Number((await select(size)).bytes) };
  },
};
