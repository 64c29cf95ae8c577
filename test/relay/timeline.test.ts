import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Timeline } from '../../src/runs/timeline.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function timingOf(gaps, lastGap = 0) {
  const timeline = new Timeline();
  for (const gap of gaps) {
    vi.advanceTimersByTime(gap);
    timeline.add();
  }
  vi.advanceTimersByTime(lastGap);
  timeline.end();
  return timeline.build();
}

test('notes the first piece, the last, and the silences after the first', () => {
  expect(timingOf([2000, 20, 1500, 1], 3000)).toEqual({
    first_token_ms: 2000,
    points: [
      [2000, 1],
      [2020, 2],
      [3520, 3],
      [3521, 4],
    ],
    stalls: [
      [2020, 3520, 2],
      [3521, 6521, 4],
    ],
  });
  expect(timingOf([], 5000)).toEqual({ first_token_ms: null, points: [], stalls: [] });
});

test('stays small and even for a long run, and keeps its longest stalls', () => {
  const { points, stalls } = timingOf(Array.from({ length: 20_000 }, (_, n) => (n % 200 === 199 ? 1000 + n / 10 : 30)));
  expect([points[0][1], points.at(-1)[1], points.length <= 128]).toEqual([1, 20_000, true]);
  expect(Math.max(...points.slice(1).map(([, pieces], index) => pieces - points[index][1]))).toBeLessThan(1000);
  expect(stalls.map(([, , pieces]) => pieces)).toEqual(Array.from({ length: 32 }, (_, n) => 13_799 + 200 * n));
});
