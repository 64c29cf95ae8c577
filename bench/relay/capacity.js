import { percentile, table } from '../report.js';
import { withContestant } from './contestants.js';

const STEPS = [200, 300, 400, 500, 650, 800, 1000, 1250, 1500, 2000];
const MAX_P99_MS = 100;
const SECONDS = 5;

/** The most streams before the first step that fails twice. A step fails too if the load itself falls behind. */
async function capacity(load, { url, bodyOf }) {
  const holds = async (streams) => {
    await load.open(url, streams, bodyOf);
    await load.speak(1);
    const start = performance.now();
    const delays = await load.speak(SECONDS);
    const isOnTime = performance.now() - start < SECONDS * 1050;
    await load.finish();
    return isOnTime && percentile(delays, 0.99) < MAX_P99_MS;
  };
  let held = 0;
  for (const streams of STEPS) {
    if (!(await holds(streams)) && !(await holds(streams))) break;
    held = streams;
  }
  return held;
}

export async function benchCapacity(entrants) {
  const rows = [];
  for (const [name, start] of entrants) rows.push([name, await withContestant(start, capacity)]);
  table(
    `Streams held at 30 tokens a second, with a p99 delay under ${MAX_P99_MS} ms`,
    ['', `Of the steps ${STEPS.join(', ')}`],
    rows,
  );
}
