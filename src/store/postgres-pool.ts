import pg from 'pg';
import { asObject } from '../core/json.ts';
import { planTls } from './postgres-tls.ts';

export interface Pool {
  readonly options: pg.PoolConfig;
  connect(): Promise<pg.PoolClient>;
  end(): Promise<void>;
}

/** `pg` has one TLS setting for a whole pool. After a refusal, its new connections use the second for this long. */
const SECOND_CHOICE_MS = 5000;
const REFUSED_BY_HBA = '28000';

export function createPool(location: string, settings: pg.PoolConfig): Pool {
  const { url, first, second } = planTls(location);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'tokenwire',
    connectionTimeoutMillis: 5000,
    query_timeout: 30_000,
    keepAlive: true,
    types: { getTypeParser: (oid: number) => (oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid)) },
    ...settings,
  });
  // A lost connection fails its next query, which is where it is handled. Unheard, the event would end the process.
  const ignore = (): void => {};
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  let secondUntil = 0;
  const get = (): unknown => (performance.now() < secondUntil ? second : first);
  Object.defineProperty(pool.options, 'ssl', { enumerable: true, get });

  const connectOtherwise = async (refusal: unknown): Promise<pg.PoolClient> => {
    if (second === undefined || !mayDependOnTls(refusal)) throw refusal;
    secondUntil = performance.now() + SECOND_CHOICE_MS;
    return pool.connect().catch((error: unknown) => {
      secondUntil = 0;
      // If `pg_hba.conf` forbids the second way, it is the first refusal that says what to mend.
      throw asObject(error).code === REFUSED_BY_HBA && refusal instanceof pg.DatabaseError ? refusal : error;
    });
  };
  return { options: pool.options, connect: () => pool.connect().catch(connectOtherwise), end: () => pool.end() };
}

/** False for a server that is down, slow or starting up, which would be so with any encryption. */
function mayDependOnTls(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return error.code === REFUSED_BY_HBA;
  return error instanceof Error && /SSL|TLS|certificate/i.test(error.message);
}
