import { ok, deepStrictEqual as same } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/processes.js';
import { checkHistory, checkRun } from './checks.js';
import { planTurn, randomFor } from './plan.js';
import { Visitor } from './visitor.js';

const MAX_TURNS = 4;
/** How long after its last token is due a run counts as hung. */
const PATIENCE_MS = 45_000;

/** One user's conversation, checked turn by turn. */
export class Session {
  #id;
  #soak;
  #random;
  #visitor;
  #runs = [];

  constructor(id, soak) {
    this.#id = id;
    this.#soak = soak;
    this.#random = randomFor(soak.seed, id);
    this.#visitor = new Visitor(soak, randomFor(soak.seed, id, 'network'));
  }

  async talk() {
    const { maxTokens, answerMs, remainingMs, totals } = this.#soak;
    for (let turns = 1 + this.#random(MAX_TURNS); turns > 0 && remainingMs() > 0; turns--) {
      const plan = planTurn(`${this.#id}.${this.#runs.length}`, this.#random, maxTokens);
      await within(answerMs + PATIENCE_MS, 'The run did not end', this.#takeTurn(plan));
    }
    checkHistory((await this.#visitor.call('GET', `/v1/sessions/${this.#id}`)).body, this.#runs);
    totals.disconnects += this.#visitor.disconnects;
  }

  /** Deletes the session: at once, or when its logs have expired. */
  async leave() {
    const { retentionMs, remainingMs, totals } = this.#soak;
    const last = this.#runs.at(-1);
    const call = (method, path) => this.#visitor.call(method, path);
    if (this.#random(2) === 0 && (remainingMs() > retentionMs || totals.expiries === 0)) {
      totals.expiries++;
      await sleep(retentionMs);
      // A cursor past the end is refused either way, which spares a replay.
      const hasExpired = async () => (await call('GET', `/v1/runs/${last.id}/events?after=999999`)).status === 410;
      await until(async () => (await hasExpired()) || sleep(retentionMs / 5), 'expiry', retentionMs + PATIENCE_MS);
      same((await call('GET', `/v1/runs/${last.id}`)).body, last, 'The answer did not outlast its log');
    }
    await call('DELETE', `/v1/sessions/${this.#id}`);
    same((await call('GET', `/v1/runs/${last.id}`)).status, 404, 'A run outlasted its session');
  }

  async #takeTurn(plan) {
    const { model, fleet, ended, totals } = this.#soak;
    const visitor = this.#visitor;
    const [requests, startedAt, followAfter] = [model.expect(plan), performance.now(), this.#random(30)];
    let stopping;
    let following;
    const { runId, events } = await visitor.ask(plan.question, this.#id, ({ runId, events }) => {
      if (events.length === plan.stopAfter) stopping = awaitedLater(visitor.call('POST', `/v1/runs/${runId}/cancel`));
      if (events.length === followAfter) following = awaitedLater(visitor.follow(runId));
    });
    const [stopped, ...readings] = await Promise.all([stopping, following, visitor.follow(runId)]);
    ok([undefined, 200, 202].includes(stopped?.status), `Stop gave ${stopped?.status}`);
    const { body: stored } = await visitor.call('GET', `/v1/runs/${runId}`);
    await within(PATIENCE_MS / 3, 'The upstream was left open', Promise.all(requests.map(({ closed }) => closed)));

    ended.push({ id: runId, status: stored.status, startedAt, checkedAt: performance.now() });
    const mayBeInterrupted = visitor.hasAskedVictim && fleet.killedAt.at(-1) > startedAt;
    const otherReadings = readings.filter(Boolean).map((reading) => reading.events);
    checkRun({ plan, requests, events, otherReadings, stored, stopped, mayBeInterrupted });
    this.#runs.push(stored);
    totals.events += events.length;
  }
}

function awaitedLater(promise) {
  promise.catch(() => {});
  return promise;
}

function within(timeoutMs, complaint, work) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(complaint)), timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
