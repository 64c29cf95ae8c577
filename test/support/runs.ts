import { Relay } from '../../src/runs/relay.ts';
import { openStore } from '../../src/store/store.ts';
import { later, until } from './processes.js';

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

/** A run whose events the test gives, and what a reader of it has seen. */
export async function dictate(relay, readingRelay = relay) {
  const { promise, resolve } = Promise.withResolvers();
  const run = await ask(relay, (_, emit) => new Promise((finish) => resolve({ emit, finish })));
  const { emit, finish } = await promise;
  const seen = [];
  const write = ({ events }) => void seen.push(...events.map((line) => JSON.parse(line)));
  const ended = new Promise((end) => readingRelay.read(run, 0, { write, end }));
  const say = (text) => {
    emit({ type: 'text', text });
    return until(() => seen.at(-1)?.text === text, 'the text to be delivered');
  };
  return { run, say, finish, seen, ended };
}
