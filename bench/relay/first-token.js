import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkpoint, later } from '../../test/support/processes.js';
import { chatChunk, chatEnd } from '../decode/inputs.js';
import { percentile, table } from '../report.js';

const WARM_UPS = 60;
const REQUESTS = 100;
/** Long enough for the relay to be idle again. */
const PAUSE_MS = 40;

async function startModel() {
  const server = createServer((incoming, response) => {
    incoming.resume().on('end', () => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(chatChunk({ content: 'FIRST' }) + chatEnd);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

async function timeFirstToken({ url, bodyOf }) {
  const start = performance.now();
  const sent = request(url, { method: 'POST', headers: { 'content-type': 'application/json' } });
  const [response] = await once(sent.end(JSON.stringify(bodyOf('q'))), 'response');
  let ms;
  for await (const chunk of response) if (chunk.includes('FIRST')) ms ??= performance.now() - start;
  if (ms === undefined) throw new Error(`${url} gave no token`);
  return ms;
}

/** From a request to its first token, with a model that answers at once. */
export async function benchFirstToken(entrants) {
  const rows = [];
  for (const [name, start] of entrants) {
    const undo = checkpoint();
    const contestant = await start(await startModel());
    const delays = [];
    for (let count = -WARM_UPS; count < REQUESTS; count++) {
      const ms = await timeFirstToken(contestant);
      if (count < 0) continue;
      delays.push(ms);
      await sleep(PAUSE_MS);
    }
    await undo();
    rows.push([name, percentile(delays, 0.5).toFixed(1), percentile(delays, 0.9).toFixed(1)]);
  }
  table('First token of a request to an idle relay', ['', 'p50, ms', 'p90, ms'], rows);
}
