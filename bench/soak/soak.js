import { setTimeout as sleep } from 'node:timers/promises';
import { Agent } from 'undici';
import { checkReports } from './checks.js';
import { startFleet } from './fleet.js';
import { startModel } from './model.js';
import { randomFor, TOKEN_MS, timesFor } from './plan.js';
import { checkAtRest, sample, trendsOf } from './resources.js';
import { Session } from './session.js';
import { STORES } from './stores.js';

const SAMPLES = 90;

/** Keeps `runs` conversations going through every kind of trouble, and resolves what it saw. The caller cleans up. */
export async function soak({ minutes, runs, seed, store: storeName }) {
  const durationMs = minutes * 60_000;
  const { answerMs, idleTimeoutMs, leaseMs, retentionMs } = timesFor(durationMs);
  const [store, model] = await Promise.all([STORES[storeName](), startModel()]);
  const fleet = await startFleet({
    store: store.location,
    models: { soak: { url: model.url, idleTimeoutMs } },
    limits: { maxRuns: runs, leaseMs, logRetentionMs: retentionMs },
  });
  const idle = await sample(fleet, store);

  const endsAt = performance.now() + durationMs;
  const remainingMs = () => endsAt - performance.now();
  const [dispatcher, maxTokens] = [new Agent(), Math.ceil(answerMs / TOKEN_MS)];
  const [ended, samples, violations, totals] = [[], [], [], { events: 0, disconnects: 0, expiries: 0 }];
  const shared = { seed, fleet, model, dispatcher, maxTokens, answerMs, retentionMs, remainingMs, ended, totals };
  const clock = () => `${Math.round((durationMs - remainingMs()) / 1000)} s`;
  const holds = (subject, work) =>
    work().then(
      () => true,
      (error) => void violations.push({ what: error.message.split('\n')[0], where: `${subject} at ${clock()}` }),
    );

  async function keepTalking(seat) {
    const departures = [];
    await sleep((seat / runs) * (answerMs / 2));
    for (let count = 0; remainingMs() > 0; count++) {
      const id = `s${seat}-${count}`;
      const session = new Session(id, shared);
      if (!(await holds(id, () => session.talk()))) break;
      departures.push(holds(id, () => session.leave()));
    }
    await Promise.all(departures);
  }

  async function keepCrashing() {
    const random = randomFor(seed, 'crashes');
    const nextPauseMs = () => answerMs / 2 + random(answerMs / 2);
    for (let pauseMs = nextPauseMs(); pauseMs < remainingMs(); pauseMs = nextPauseMs()) {
      await sleep(pauseMs);
      while (remainingMs() > 0 && !(await fleet.isVictimAnswering())) await sleep(TOKEN_MS);
      await fleet.crash();
    }
  }

  async function keepSampling() {
    while (remainingMs() > 0) {
      samples.push(await sample(fleet, store));
      await sleep(Math.max(durationMs / SAMPLES, 1000));
    }
  }

  await Promise.all([
    ...Array.from({ length: runs }, (_, seat) => keepTalking(seat)),
    holds('Victim', keepCrashing),
    holds('Survivor', keepSampling),
  ]);
  await dispatcher.destroy();
  await holds('Survivor', () => checkAtRest(fleet, store, idle.handles));
  await holds('Logs', async () => checkReports(fleet.logLines(), ended, fleet.killedAt));
  const trends = trendsOf(samples, minutes);
  for (const { name, isLevel } of trends)
    if (isLevel === false) violations.push({ what: 'It keeps growing', where: name });
  for (const { level, msg } of fleet.logLines())
    if (level === 'error') violations.push({ what: msg, where: 'the log' });

  const statuses = {};
  for (const { status } of ended) statuses[status] = (statuses[status] ?? 0) + 1;
  return { counts: { ...statuses, ...totals, kills: fleet.killedAt.length }, trends, violations };
}
