import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { inTurns } from '../../src/server/pacing.ts';

test('a burst is handled in order, a part in each turn', async () => {
  const handled = [];
  const handle = inTurns((request) => handled.push(request));
  const burst = Array.from({ length: 40 }, (_, index) => index);
  for (const request of burst) handle(request);
  const counts = [handled.length];
  while (handled.length < burst.length) counts.push(await nextTurn().then(() => handled.length));
  expect([counts, handled]).toEqual([[16, 32, 40], burst]);
});
