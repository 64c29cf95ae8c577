import { expect, test } from 'vitest';
import { soak } from '../../bench/soak/soak.js';
import { cleanUpAfterEach } from '../support/relay.ts';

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
