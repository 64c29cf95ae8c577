// Usage: npm run bench [-- PART...]
import { cpus } from 'node:os';
import { cleanUp } from '../test/support/processes.js';

const PARTS = {
  decode: async () => (await import('./decode/index.js')).benchDecoding(),
  nl2sql: async () => (await import('./nl2sql/index.js')).benchNl2sql(),
  parse: async () => (await import('./parse.js')).benchParse(),
  page: async () => (await import('./page.js')).benchPage(),
  relay: async () => (await import('./relay/index.js')).relay(),
  neighbour: async () => (await import('./neighbour.js')).benchNeighbour(),
  capacity: async () => (await import('./relay/index.js')).capacity(),
  scale: async () => (await import('./relay/index.js')).scale(),
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
if (chosen.some((name) => !(name in PARTS))) throw new Error(`The parts are: ${Object.keys(PARTS).join(', ')}`);

console.log(`Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}`);
try {
  for (const name of chosen) await PARTS[name]();
} finally {
  await cleanUp();
}
