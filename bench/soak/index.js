// Usage: node bench/soak/index.js [--minutes 10] [--runs 500] [--seed 1] [--store sqlite|postgres]
import { cleanUp } from '../../test/support/processes.js';
import { table } from '../report.js';
import { readFlags } from './flags.js';
import { soak } from './soak.js';

const mebibytes = (bytes) => (bytes / 2 ** 20).toFixed(1);
const RESOURCES = {
  heap: ['Heap and buffers, MiB', mebibytes],
  rss: ['Resident memory, MiB', mebibytes],
  handles: ['Sockets and timers', String],
  store: ['Store, MiB', mebibytes],
};

const flags = readFlags({ minutes: 10, runs: 500, seed: 1 });
const { counts, trends, violations } = await soak(flags).finally(cleanUp);

const totals = { ...counts, violations: violations.length };
const title = `Soak on ${flags.store}: ${flags.runs} runs at once for ${flags.minutes} minutes, seed ${flags.seed}`;
table(title, Object.keys(totals), [Object.values(totals)]);
table(
  'The relay that is never killed, and the store',
  ['90th percentile', 'First third', 'Second third', 'Last third', 'Levels off'],
  trends.map(({ name, levels, isLevel }) => {
    const [label, format] = RESOURCES[name];
    return [label, ...levels.map(format), { true: 'yes', false: 'NO' }[isLevel] ?? 'too short to tell'];
  }),
);
for (const kind of new Set(violations.map(({ what }) => what))) {
  const alike = violations.filter(({ what }) => what === kind);
  console.error(`${alike.length} x ${kind} (first: ${alike[0].where})`);
}
process.exitCode = violations.length > 0 ? 1 : 0;
