import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { SqliteConnection, type Statement } from './sqlite-connection.ts';

// The thread behind a `SqliteThread`. It answers each list of statements, in order.

const port = parentPort as MessagePort;
const connection = new SqliteConnection(workerData);

port.on('message', (message: Statement[] | 'close') => {
  if (message !== 'close') return port.postMessage(connection.run(message));
  connection.close();
  port.close();
});
