import type { JsonObject } from '../core/json.ts';
import { StreamError } from '../core/stream-error.ts';
import type { User } from '../core/user.ts';
import type { Reading, Reply, Start } from '../doors/door.ts';
import { RequestError, toRequestError } from '../doors/request-error.ts';
import type { Producer } from '../providers/producer.ts';
import type { Relay } from '../runs/relay.ts';
import type { Idempotency } from '../store/admission.ts';
import type { RunState } from '../store/records.ts';
import { StoreError } from '../store/store-error.ts';
import type { Allowances } from './allowances.ts';
import type { Claim } from './budget.ts';
import { type Channel, Follower } from './follower.ts';
import { overBudget } from './request-body.ts';
import type { Rules } from './rules.ts';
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
  readonly #rules: Rules;
  readonly #heartbeatMs: number;

  constructor(relay: Relay, allowances: Allowances, telemetry: Telemetry, heartbeatMs: number, rules: Rules) {
    this.#rules = rules;
    this.#relay = relay;
    this.#allowances = allowances;
    this.#telemetry = telemetry;
    this.#heartbeatMs = heartbeatMs;
  }

  async start<Outcome extends Reading | Reply>({ start, read, body }: Start<Outcome>, asker: Asker): Promise<Outcome> {
    return read(await this.startRun(start, body ? { ...asker, body } : asker));
  }

  /** Every run starts here, so none escapes the operator's rules. */
  async startRun(start: Start['start'], asker: Asker): Promise<RunState & { isNew: boolean }> {
    const { user, trace, idempotency, claim } = asker;
    // A client that reconnects starts nothing, and must be neither counted nor refused by a quota.
    const repeated = this.#rules.hasHook && idempotency && (await this.#relay.findRepeated(user, idempotency));
    if (repeated) return { ...repeated, isNew: false };
    const { token: _token, ...body } = asker.body ?? {};
    const request = await this.#rules.apply({ ...start, ...trace, user, body, idempotency });
    const { name, producer } = request.model;
    return this.#relay.startRun({
      ...request,
      model: { name, producer: this.#holdingPrompt(producer, claim, claim.bytes) },
    });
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
