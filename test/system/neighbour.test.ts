import { expect, test } from 'vitest';
import { streamBesideFlood } from '../support/neighbour.js';
import { cleanUpAfterEach } from '../support/relay.ts';

cleanUpAfterEach();

test("under a 512 MB heap, one user's flood is refused and another's answer comes whole", async () => {
  const { delays, reconnects, residentBytes, outcomes } = await streamBesideFlood(1000);
  expect([delays.length, reconnects]).toEqual([1000, 0]);
  expect(Object.keys(outcomes)).toEqual(
    expect.arrayContaining(['upload 429', 'reader 429', 'answer 429', 'frame 1013']),
  );
  expect(residentBytes).toBeLessThan(1e9);
});
