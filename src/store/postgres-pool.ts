import pg from 'pg';

export function connectionSettings(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'tokenwire',
    connectionTimeoutMillis: 5000,
    query_timeout: 30_000,
    keepAlive: true,
    types: { getTypeParser: (oid: number) => (oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid)) },
  };
}

export function createPool(url: string, settings: pg.PoolConfig): pg.Pool {
  // A lost connection fails its next query, which is where it is handled. Unheard, the event would end the process.
  const ignore = (): void => {};
  return new pg.Pool({ ...connectionSettings(url), ...settings })
    .on('error', ignore)
    .on('connect', (client) => client.on('error', ignore));
}
