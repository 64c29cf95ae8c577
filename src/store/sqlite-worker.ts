import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { SqliteConnection, type Statement } from './sqlite-connection.ts';

// The thread behind a `SqliteThread`. It answers each message, in order.

const port = parentPort as MessagePort;
const connection = new SqliteConnection(workerData);

port.on('message', (message: Statement[] | 'close') => {
  port.postMessage(message === 'close' ? connection.close() : connection.run(message));
});
