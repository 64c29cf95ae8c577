import { setTimeout as sleep } from 'node:timers/promises';
import { createSseParser } from '../../dist/index.js';

/** A connection is dropped at a random byte, within this many for each token of the longest answer. */
const BYTES_PER_TOKEN = 150;
const MAX_OFFLINE_MS = 500;

export const isEnding = ({ type }) => type === 'finish' || type === 'error';

/** A client on a bad network, behind a load balancer. Unlike `RelayClient`, it forgives only a relay that is killed. */
export class Visitor {
  disconnects = 0;
  /** Whether the victim may own its last run. */
  hasAskedVictim = false;
  #fleet;
  #dispatcher;
  #maxBytes;
  #random;

  constructor({ fleet, dispatcher, maxTokens }, random) {
    this.#fleet = fleet;
    this.#dispatcher = dispatcher;
    this.#maxBytes = maxTokens * BYTES_PER_TOKEN;
    this.#random = random;
  }

  /** Resolves `{status, body}`. */
  call(method, path) {
    return this.#onAnyRelay(async (origin) => {
      const { statusCode, body } = await this.#dispatcher.request({ origin, method, path });
      const text = await body.text();
      if (statusCode >= 500) throw new Error(`A ${method} gave ${statusCode} ${text}`);
      return { status: statusCode, body: JSON.parse(text || 'null') };
    });
  }

  /** Starts a run and reads it to its end. `onEvent` is given all events so far. */
  ask(input, sessionId, onEvent) {
    const headers = { 'idempotency-key': input };
    const start = { method: 'POST', path: '/v1/runs', headers, body: JSON.stringify({ input, session_id: sessionId }) };
    this.hasAskedVictim = false;
    return this.#read(undefined, start, onEvent);
  }

  /** Reads a run from its start to its end. */
  follow(runId) {
    return this.#read(runId);
  }

  async #read(runId, start, onEvent) {
    const seen = { runId, events: [] };
    while (!seen.events.some(isEnding)) {
      await this.#onAnyRelay((origin) => this.#readOneConnection(origin, seen, start, onEvent));
    }
    return seen;
  }

  async #readOneConnection(origin, seen, start, onEvent) {
    const { runId, events } = seen;
    if (events.some(isEnding)) return;
    const headers = { 'last-event-id': String(events.at(-1)?.seq ?? 0) };
    const request = runId ? { method: 'GET', path: `/v1/runs/${runId}/events`, headers } : start;
    this.hasAskedVictim ||= request === start && origin === this.#fleet.victimUrl;
    const response = await this.#dispatcher.request({ origin, ...request });
    if (response.statusCode !== 200)
      throw new Error(`Reading gave ${response.statusCode} ${await response.body.text()}`);
    seen.runId = response.headers['x-run-id'];

    const parser = createSseParser({
      onEvent({ data, lastEventId }) {
        events.push({ seq: Number(lastEventId), ...JSON.parse(data) });
        onEvent?.(seen);
      },
    });
    let room = this.#random(this.#maxBytes);
    for await (const chunk of response.body) {
      parser.feed(chunk.subarray(0, room));
      room -= chunk.length;
      if (room < 0) break;
    }
    if (room < 0) {
      this.disconnects++;
      await sleep(this.#random(MAX_OFFLINE_MS));
    } else if (!events.some(isEnding)) {
      throw new Error('A stream closed cleanly before its run ended');
    }
  }

  async #onAnyRelay(work) {
    const { survivorUrl, victimUrl } = this.#fleet;
    if (this.#random(2) === 0) return work(survivorUrl);
    return work(victimUrl).catch((error) => {
      if (!/^(?:ECONNREFUSED|ECONNRESET|EPIPE|UND_ERR_SOCKET)$/.test(error.code)) throw error;
      return work(survivorUrl);
    });
  }
}
