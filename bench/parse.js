import { closeSync, openSync, writeSync } from 'node:fs';
import { CLI, runToEnd, scratchFile } from '../test/support/processes.js';
import { chatChunk, chatEnd } from './decode/inputs.js';
import { percentile, table } from './report.js';

const PIECES = ['A stream', ' carries', '每个', '词元', '.\n'];
// The child samples its own memory, because the `maxRSS` that the system reports for it starts at its parent's.
const REPORT_MEMORY = `data:text/javascript,
  let peak = 0;
  const sample = () => (peak = Math.max(peak, process.memoryUsage.rss()));
  setInterval(sample, 20).unref();
  process.on('exit', () => console.error(sample()));`;

function writeCapture(bytes) {
  const frames = PIECES.map((content) => chatChunk({ content })).join('');
  const perBlock = bytes < 1e6 ? 4 : 500;
  const block = Buffer.from(frames.repeat(perBlock));
  const path = scratchFile('capture.sse');
  const file = openSync(path, 'w');
  const blocks = Math.ceil(bytes / block.length);
  for (let written = 0; written < blocks; written++) writeSync(file, block);
  writeSync(file, chatEnd);
  closeSync(file);
  return [[CLI, 'parse', path], PIECES.join('').repeat(perBlock * blocks)];
}

async function measure(rounds, args, expected) {
  const samples = [];
  let peakBytes;
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const { code, out, err } = await runToEnd(process.execPath, ['--import', REPORT_MEMORY, ...args]);
    samples.push(performance.now() - start);
    if (code !== 0 || out !== expected) throw new Error(`${args.join(' ')} gave a wrong answer: ${err}`);
    peakBytes = Number(err);
  }
  return [Math.round(percentile(samples, 0.5)), Math.round(peakBytes / 2 ** 20)];
}

export async function benchParse() {
  table(
    'tokenwire parse',
    ['Capture', 'ms', 'Peak memory, MiB'],
    [
      ['Node alone, doing nothing', ...(await measure(15, ['--eval', '0'], ''))],
      ['20 events', ...(await measure(15, ...writeCapture(1)))],
      ['100 MB', ...(await measure(3, ...writeCapture(1e8)))],
      ['1 GB', ...(await measure(1, ...writeCapture(1e9)))],
    ],
  );
}
