import { expect, test } from 'vitest';
import { trendsOf } from '../../bench/soak/resources.js';
import { soak } from '../../bench/soak/soak.js';
import { cleanUpAfterEach, times } from '../support/relay.ts';

cleanUpAfterEach();

test.each(['sqlite', 'postgres'])(
  'on %s, disconnects, stops, upstream faults and kill -9 lose, repeat and leak nothing',
  async (store) => {
    const { counts, violations } = await soak({ minutes: 0.2, runs: 30, seed: 1, store });
    expect(violations).toEqual([]);
    for (const kind of ['completed', 'cancelled', 'failed', 'interrupted', 'disconnects', 'expiries', 'kills']) {
      expect(counts[kind], kind).toBeGreaterThan(0);
    }
  },
);

test('a long soak tells steady growth from warming up and from swings', () => {
  const samples = times(90, (at) => ({
    heap: 100 + at,
    rss: Math.min(at, 30),
    handles: 100 + (at % 7) * 20,
    store: at,
  }));
  expect(trendsOf(samples, 10).flatMap(({ name, isLevel }) => (isLevel ? [] : name))).toEqual(['heap', 'store']);
});
