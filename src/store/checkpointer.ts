import { Worker } from 'node:worker_threads';

/** The log starts over only after a checkpoint on the writing thread, which comes at this size. */
export const CHECKPOINT_PAGES = 32_000;
const INTERVAL_MS = 2000;
/** As that size nears, so that the writing thread finds little left to do. */
const HURRIED_MS = 80;

// A checkpoint waits for the disk twice, which on the main thread would hold up every stream.
const SCRIPT = `
  const { parentPort, workerData: { path } } = require('node:worker_threads');
  const connection = new (require('node:sqlite').DatabaseSync)(path);
  connection.exec('pragma synchronous = NORMAL');
  let timer = setTimeout(checkpoint, ${INTERVAL_MS});
  let lastPages = 0;
  function checkpoint() {
    let pages = 0;
    // The main connection reports a full disk, and checkpoints by itself if this thread cannot.
    try { pages = connection.prepare('pragma wal_checkpoint(passive)').get().log; } catch {}
    timer = setTimeout(checkpoint, pages > lastPages && pages > ${0.8 * CHECKPOINT_PAGES} ? ${HURRIED_MS} : ${INTERVAL_MS});
    lastPages = pages;
  }
  parentPort.once('message', () => {
    clearTimeout(timer);
    connection.close();
  });`;

/** Copies a SQLite file's write-ahead log into it from another thread. Returns how to stop. */
export function startCheckpointer(path: string): () => Promise<void> {
  const workerData = { path };
  const worker = new Worker(SCRIPT, { eval: true, workerData, execArgv: [], env: {} }).on('error', () => {});
  const exited = new Promise((resolve) => worker.once('exit', resolve));
  return async () => {
    worker.postMessage('stop');
    await exited;
  };
}
