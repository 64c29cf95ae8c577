import { asObject } from '../../core/json.ts';
import { Refusal } from '../../runs/refusal.ts';
import type { AnsweredRun, Relay } from '../../runs/relay.ts';
import type { RunState } from '../../store/records.ts';
import type { Call } from '../door.ts';
import { type Description, Extras, type ResponseObject, responseOf } from './response.ts';

/** A run that this door started, with `store` on. */
export interface StoredResponse {
  run: AnsweredRun;
  description: Description;
}

/** Loads stored responses for one call, and reserves room for them all. Another user's are absent. */
export class StoredResponses {
  readonly #relay: Relay;
  readonly #call: Call;
  #size = 0;

  constructor(relay: Relay, call: Call) {
    this.#relay = relay;
    this.#call = call;
  }

  /** The characters loaded so far. */
  get size(): number {
    return this.#size;
  }

  async load(runId: string | undefined): Promise<StoredResponse | undefined> {
    if (runId === undefined) return undefined;
    const { user } = this.#call;
    try {
      const { size } = await this.#relay.findRun(user, runId);
      this.#size += size;
      this.#call.reserve(this.#size);
      const run = await this.#relay.getRun(user, runId);
      const description = asObject(run.doorData).response as Description | undefined;
      return description && { run, description };
    } catch (error) {
      if (error instanceof Refusal && error.code === 'not_found') return undefined;
      throw error;
    }
  }

  /** Without `readsLog` it has no signatures, and its usage has no details that only the upstream's own report holds. */
  async render({ run, description }: StoredResponse, readsLog: boolean): Promise<ResponseObject> {
    const { id, answer, error, status } = run;
    const hasEnded = status !== 'running';
    const extras = readsLog && hasEnded ? await this.#extrasOf(run) : new Extras();
    return responseOf(id, description, { answer, error, hasEnded }, extras);
  }

  async #extrasOf(run: RunState): Promise<Extras> {
    const extras = new Extras();
    await this.#relay.replay(run, (event) => extras.add(event));
    return extras;
  }
}
