import { percentile, table } from '../report.js';
import { ourDecoder } from './contestants.js';
import { chatChunk, chatEnd } from './inputs.js';

const CASES = [
  ['One event of 1 MB', 1, 1e6],
  ['One event of 10 MB', 1, 1e7],
  ['100,000 events', 1e5, 4],
  ['1,000,000 events', 1e6, 4],
];

/** Ten times the input should take ten times as long. */
export function benchGrowth() {
  const rows = CASES.map(([name, events, length]) => {
    const bytes = Buffer.from(chatChunk({ content: 'x'.repeat(length) }).repeat(events) + chatEnd);
    const reads = Array.from({ length: Math.ceil(bytes.length / 1024) }, (_, at) =>
      bytes.subarray(at * 1024, (at + 1) * 1024),
    );
    const samples = [1, 2, 3].map(() => {
      const start = performance.now();
      if (ourDecoder(reads).length !== events * length) throw new Error(`createDecoder got "${name}" wrong`);
      return performance.now() - start;
    });
    return [name, percentile(samples, 0.5).toFixed(1)];
  });
  table('createDecoder in reads of 1 KiB', ['Input', 'ms'], rows);
}
