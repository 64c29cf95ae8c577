// A thread of clients that are over the limit, so that their work does not delay the clock of the admitted ones.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { Client } from 'undici';

const { url, clients, seconds } = workerData;
const { origin, pathname: path } = new URL(url);
const endsAt = performance.now() + seconds * 1000;

/** Asks again whenever `Retry-After` allows, and resolves how long each refusal took. */
async function keepAsking() {
  const [client, times] = [new Client(origin), []];
  // With a key, as `RelayClient` sends, a refusal must first rule out that the run exists.
  const question = { method: 'POST', path, headers: { 'idempotency-key': randomUUID() }, body: '{"input":"excess"}' };
  while (performance.now() < endsAt) {
    const start = performance.now();
    const { statusCode, headers, body } = await client.request(question);
    if (statusCode !== 429) throw new Error(`A request over the limit got ${statusCode}`);
    await body.dump();
    times.push(performance.now() - start);
    // Spread out as clients do, but once per `Retry-After` on average.
    await sleep(headers['retry-after'] * 1000 * (0.5 + Math.random()));
  }
  await client.close();
  return times;
}

const times = await Promise.all(Array.from({ length: clients }, keepAsking));
parentPort.postMessage({ burst: times.map(([first]) => first), retries: times.flatMap((each) => each.slice(1)) });
