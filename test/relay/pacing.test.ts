import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Pacer } from '../../src/server/pacing.ts';

test('a burst is handled in order, a part in each tick', async () => {
  const handled = [];
  const pacer = new Pacer(16);
  const burst = Array.from({ length: 40 }, (_, index) => index);
  for (const request of burst) pacer.admit(() => handled.push(request));
  const counts = [handled.length];
  while (handled.length < burst.length) counts.push(await setImmediate().then(() => handled.length));
  expect([counts, handled]).toEqual([[16, 32, 40], burst]);
});
