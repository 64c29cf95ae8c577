import { deepStrictEqual as same } from 'node:assert';
import { isDeepStrictEqual } from 'node:util';
import { until } from '../../test/support/processes.js';
import { percentile } from '../report.js';

/** By how much the last third of a soak may exceed the middle third. The first is for warming up. */
const MAX_GROWTH = { heap: 1.1, rss: 1.15, handles: 1.15, store: 1.25 };
/** A shorter soak is all warm-up: PostgreSQL, for one, vacuums once a minute. */
const MIN_TREND_MINUTES = 5;
/** Connections to the store and timers of upkeep come and go. */
const SPARE_HANDLES = 15;

export const sample = async (fleet, store) => ({ ...(await fleet.probe('usage')), store: await store.bytes() });

/** For each resource, its level in each third of the soak. The level is near the peak, since all of them swing. */
export function trendsOf(samples, minutes) {
  const thirds = [0, 1, 2].map((third) => samples.filter((_, at) => Math.floor((3 * at) / samples.length) === third));
  return Object.entries(MAX_GROWTH).map(([name, maxGrowth]) => {
    const levels = thirds.map((part) =>
      percentile(
        part.map((usage) => usage[name]),
        0.9,
      ),
    );
    return { name, levels, isLevel: minutes < MIN_TREND_MINUTES ? undefined : levels[2] <= levels[1] * maxGrowth };
  });
}

/** Once every session is deleted and every client has left, nothing of them may remain. */
export async function checkAtRest(fleet, store, idleHandles) {
  const counts = ['sessions', 'runs', 'journal', 'segments'].map((name) => `(select count(*) from tw_${name})`);
  const nothing = { rows: 0, handles: 0, runs: 0, readers: 0 };
  let left;
  const isClean = async () => {
    left = {
      rows: Number((await store.select(`select ${counts.join(' + ')} as total`)).total),
      handles: Math.max((await fleet.probe('usage')).handles - idleHandles - SPARE_HANDLES, 0),
      ...(await fleet.probe('objects')),
    };
    return isDeepStrictEqual(left, nothing);
  };
  await until(isClean, 'rest').catch(() => same(left, nothing, `Left at rest: ${JSON.stringify(left)}`));
}
