import { Relay } from '../../src/runs/relay.ts';
import { openStore } from '../../src/store/store.ts';
import { later } from './processes.js';

export const USER = { id: 'u' };

const LIMITS = {
  maxRuns: 100,
  maxRunsPerUser: 100,
  maxReadersPerRun: 100,
  maxAnswerBytes: 2 ** 26,
  maxRunMs: 60_000,
  maxHistoryChars: 10_000,
  logRetentionMs: 60_000,
  leaseMs: 15_000,
};

/** The runs and their store, with no server or door in front. */
export async function startRuns(location = ':memory:', limits = {}) {
  const [finished, troubles] = [[], []];
  const report = (what) => troubles.push(what);
  const observer = {
    firstToken() {},
    committed() {},
    finished: (run) => finished.push(run),
    trouble: report,
    threw: report,
  };
  const store = await openStore(location);
  const relay = await Relay.start(store, { ...LIMITS, ...limits }, observer);
  later(() => relay.close(0));
  return { relay, store, finished, troubles };
}

export function ask(relay, producer, fields = {}) {
  const messages = [{ role: 'user', content: 'q' }];
  return relay.startRun({
    user: USER,
    model: { name: 'm', producer },
    messages,
    params: {},
    traceHeaders: {},
    ...fields,
  });
}

export function readAll(relay, run) {
  const events = [];
  return new Promise((resolve, reject) => {
    relay.read(run, 0, {
      write: (slice) => void events.push(...slice.events.map((line) => JSON.parse(line))),
      end: (error) => (error ? reject(error) : resolve(events)),
    });
  });
}
