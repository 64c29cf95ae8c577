import { parentPort, workerData } from 'node:worker_threads';
import { SqliteConnection } from './sqlite-connection.ts';

// The thread behind a `SqliteThread`. It answers each message, in order.
// It is JavaScript so that it has one name in the sources and in the package, which a bundler must find written out.

const connection = new SqliteConnection(workerData.path);

parentPort?.on('message', (/** @type {import('./sqlite-connection.ts').Statement[] | 'close'} */ message) => {
  parentPort?.postMessage(message === 'close' ? connection.close() : connection.run(message));
});
