import { afterAll, beforeAll } from 'vitest';
import { startNginx } from '../support/nginx.js';
import { startPostgres } from '../support/postgres.js';
import { cleanUp, freePort, serve } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, mockUpstream, SECRET, tokenFor } from '../support/relay.ts';

/** One PostgreSQL server for a test file. */
export function usePostgres() {
  const postgres = {};
  beforeAll(async () => {
    Object.assign(postgres, await startPostgres());
  });
  afterAll(() => cleanUp());
  cleanUpAfterEach();
  return postgres;
}

/** Two relay processes on one database behind nginx. `a` and `b` reach them directly, and `front` through nginx. */
export async function startCluster(postgres, mockOptions, limits = {}) {
  const [mock, store, token] = await Promise.all([
    mockUpstream(mockOptions),
    postgres.createDatabase(),
    tokenFor('owner'),
  ]);
  const settings = { store, models: { main: { url: mock.url } }, jwt: { secret: SECRET }, limits };
  const ports = [await freePort(), await freePort()];
  const [a, b] = await Promise.all(
    ports.map(async (port) => {
      const instance = {
        ...callerOf(`http://127.0.0.1:${port}`, token),
        start: async () => Object.assign(instance, { process: await serve(settings, { port }) }),
        logged: (text) => instance.process.err.split('\n').filter((line) => line.includes(text)),
      };
      return instance.start();
    }),
  );
  return { a, b, mock, store, token, front: callerOf(await startNginx(ports), token) };
}
