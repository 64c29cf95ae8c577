import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

const INTERVAL_MS = 2000;

// A checkpoint waits for the disk twice, which on the main thread would hold up every stream.
const SCRIPT = `
  const { parentPort, workerData: { driver, path, intervalMs } } = require('node:worker_threads');
  const connection = new (require(driver))(path, { fileMustExist: true });
  connection.pragma('synchronous = NORMAL');
  const timer = setInterval(() => {
    // The main connection reports a full disk, and checkpoints by itself if this thread cannot.
    try { connection.pragma('wal_checkpoint(passive)'); } catch {}
  }, intervalMs);
  parentPort.once('message', () => {
    clearInterval(timer);
    connection.close();
  });`;

/** Copies a SQLite file's write-ahead log into it from another thread. Returns how to stop. */
export function startCheckpointer(path: string): () => Promise<void> {
  const workerData = {
    driver: createRequire(import.meta.url).resolve('better-sqlite3'),
    path,
    intervalMs: INTERVAL_MS,
  };
  const worker = new Worker(SCRIPT, { eval: true, workerData, execArgv: [], env: {} }).on('error', () => {});
  const exited = new Promise((resolve) => worker.once('exit', resolve));
  return async () => {
    worker.postMessage('stop');
    await exited;
  };
}
