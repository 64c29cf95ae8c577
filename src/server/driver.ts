import type { JsonObject } from '../core/json.ts';
import { StreamError } from '../core/stream-error.ts';
import type { User } from '../core/user.ts';
import type { Reading, Reply, Start } from '../doors/door.ts';
import { RequestError, toRequestError } from '../doors/request-error.ts';
import type { Producer } from '../providers/producer.ts';
import type { Relay } from '../runs/relay.ts';
import type { Idempotency } from '../store/admission.ts';
import { StoreError } from '../store/store-error.ts';
import type { Allowances } from './allowances.ts';
import type { Claim } from './budget.ts';
import { type Channel, Follower } from './follower.ts';
import { overBudget } from './request-body.ts';
import type { Telemetry } from './telemetry.ts';
import type { Trace } from './trace.ts';

/** Who asks for a run, and how. */
export interface Asker {
  user: User;
  trace: Trace;
  idempotency?: Idempotency;
  body?: JsonObject;
  /** What its request holds of the budget for bytes coming in. */
  claim: Claim;
}

/** Carries out the plans of all doors, on every transport: starts runs, and sends their events. */
export class Driver {
  readonly #relay: Relay;
  readonly #allowances: Allowances;
  readonly #telemetry: Telemetry;
  readonly #heartbeatMs: number;

  constructor(relay: Relay, allowances: Allowances, telemetry: Telemetry, heartbeatMs: number) {
    this.#relay = relay;
    this.#allowances = allowances;
    this.#telemetry = telemetry;
    this.#heartbeatMs = heartbeatMs;
  }

  async start<Outcome extends Reading | Reply>(plan: Start<Outcome>, asker: Asker): Promise<Outcome> {
    const { start, read } = plan;
    const { user, trace, idempotency, claim } = asker;
    const { token: _token, ...body } = plan.body ?? asker.body ?? {};
    const model = { name: start.model.name, producer: this.#holdingPrompt(start.model.producer, claim, claim.bytes) };
    return read(await this.#relay.startRun({ ...start, ...trace, user, body, idempotency, model }));
  }

  /** Resolves once the response has begun, or the client has gone. Until then it may reject, with the error to send. */
  async follow(reading: Reading, channel: Channel): Promise<void> {
    await this.#relay.admitReader(reading.run, reading.cursor ?? 0);
    return new Follower(this.#relay, reading, channel, this.#heartbeatMs).begun;
  }

  /** What to tell the client of anything thrown while it was served. What is not its own doing is logged. */
  explain(thrown: unknown, { requestId, traceId }: Trace): RequestError {
    const ids = { request_id: requestId, trace_id: traceId };
    const error = toRequestError(thrown);
    if (thrown instanceof StoreError) this.#telemetry.trouble('A request failed in the store', thrown, ids);
    if (error !== undefined) return error;
    this.#telemetry.threw('A request failed', thrown, ids);
    return new RequestError(500, 'internal', 'The relay failed. Its log has the cause under this request id.');
  }

  /** A run keeps its prompt until it ends, so its request's claim passes to it, and grows by the session's history. */
  #holdingPrompt(producer: Producer, request: Claim, requestBytes: number): Producer {
    return async (input, emit, signal) => {
      request.release();
      signal.throwIfAborted();
      const claim = this.#allowances.incoming.claim(request.owner);
      signal.addEventListener('abort', () => claim.release());
      claim.force(requestBytes);
      if (!claim.resize(Math.max(requestBytes, textLengthOf(input.messages)))) {
        const { code, message } = overBudget();
        throw new StreamError({ code: 'rate_limited', providerCode: code, message });
      }
      return producer(input, emit, signal);
    };
  }
}

function textLengthOf(value: unknown): number {
  if (typeof value === 'string') return value.length;
  let length = 0;
  if (typeof value === 'object' && value !== null)
    for (const item of Object.values(value)) length += textLengthOf(item);
  return length;
}
