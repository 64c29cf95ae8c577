// Preloaded into the relay that is never killed, to report what it holds on to.
import { queryObjects } from 'node:v8';
import { Reader } from '../../dist/runs/reader.js';
import { Run } from '../../dist/runs/run.js';

const REPORTS = {
  usage() {
    globalThis.gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    return { heap: heapUsed + external, rss, handles: process.getActiveResourcesInfo().length };
  },
  objects: () => ({ runs: queryObjects(Run), readers: queryObjects(Reader) }),
};

process.on('message', (name) => process.send(REPORTS[name]()));
process.channel.unref();
