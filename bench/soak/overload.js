// Usage: node bench/soak/overload.js [--runs 100] [--seconds 10] [--store sqlite|postgres]
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { cleanUp, serve } from '../../test/support/processes.js';
import { startLoad } from '../relay/load.js';
import { percentile, table } from '../report.js';
import { readFlags } from './flags.js';
import { STORES } from './stores.js';

const OVERLOAD = 10;
const WARM_UP_SECONDS = 3;

async function measure({ runs, seconds, store }) {
  const [load, { location }] = await Promise.all([startLoad(), STORES[store]()]);
  const settings = { store: location, models: { bench: { url: load.url } }, limits: { maxRuns: runs } };
  const url = `${(await serve(settings)).url}/v1/runs`;
  await load.open(url, runs, (input) => ({ input }));
  await load.speak(WARM_UP_SECONDS);
  const calm = [...(await load.speak(seconds))];

  const workerData = { url, clients: (OVERLOAD - 1) * runs, seconds };
  const flood = new Worker(new URL('flood.js', import.meta.url), { workerData });
  const [flooded, [{ burst, retries }]] = await Promise.all([load.speak(seconds), once(flood, 'message')]);
  await load.finish();
  return [
    ['Delay of a token, with no flood', calm],
    ['Delay of a token, in the flood', flooded],
    ['Time to a 429, all connecting at once', burst],
    ['Time to a 429, each retrying every second', retries],
  ];
}

const flags = readFlags({ runs: 100, seconds: 10 });
const rows = await measure(flags).finally(cleanUp);
table(
  `Overload on ${flags.store}: ${OVERLOAD * flags.runs} clients, a limit of ${flags.runs} runs, 30 tokens a second`,
  ['', 'Count', 'p50, ms', 'p99, ms', 'Worst, ms'],
  rows.map(([name, ms]) => [name, ms.length, ...[0.5, 0.99, 1].map((share) => percentile(ms, share).toFixed(1))]),
);
