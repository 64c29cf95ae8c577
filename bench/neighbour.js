import { streamBesideFlood } from '../test/support/neighbour.js';
import { cleanUp } from '../test/support/processes.js';
import { percentile, table } from './report.js';

/** What one user's flood does to the delay of another's tokens. */
export async function benchNeighbour() {
  const rows = [];
  for (const round of [1, 2, 3]) {
    const { delays, residentBytes } = await streamBesideFlood(2000);
    const times = [0.5, 0.99, 1].map((share) => `${percentile(delays, share).toFixed(0)} ms`);
    rows.push([round, ...times, `${Math.round(residentBytes / 2 ** 20)} MiB`]);
    await cleanUp();
  }
  table('Beside a greedy user', ['Round', 'Delay, p50', 'p99', 'Worst', 'Resident memory'], rows);
}
