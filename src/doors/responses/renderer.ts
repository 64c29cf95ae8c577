import { AnswerBuilder } from '../../core/answer.ts';
import type { StreamEvent } from '../../core/events.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { Slice } from '../../store/slices.ts';
import type { Renderer } from '../door.ts';
import { openaiShape, refusalOf } from '../openai/errors.ts';
import { Retractions } from '../rendering.ts';
import { badRequest, type RequestError } from '../request-error.ts';
import type { Send } from './item-writers.ts';
import { type Description, Extras, ResponseObject, responseOf } from './response.ts';

const CALL_RETRACTED = "The server took over a call that was sent as the client's. Do not run it.";

/**
 * Writes a response as the API's events. One event of a run gives any number of them, so it always reads the run from
 * its start, and leaves out the events up to `startingAfter`. Nothing but the log and the description decides the output.
 */
export class ResponseStream implements Renderer {
  refusal: RequestError | undefined = undefined;
  readonly #response: ResponseObject;
  readonly #isBackground: boolean;
  readonly #startingAfter: number;
  readonly #extras = new Extras();
  readonly #retractions = new Retractions();
  #sequenceNumber = -1;
  #frames = '';

  constructor(runId: string, description: Description, startingAfter = -1) {
    this.#response = new ResponseObject(runId, description, this.#send);
    this.#isBackground = description.background;
    this.#startingAfter = startingAfter;
    this.#send('response.created', { response: this.#response });
    this.#send('response.in_progress', { response: this.#response });
  }

  get hasEnded(): boolean {
    return this.#response.status !== 'in_progress';
  }

  render({ events }: Slice): string {
    for (const line of events) if (!this.hasEnded) this.#add(this.#retractions.check(deserialiseEvent(line)));
    if (this.hasEnded && this.#startingAfter > this.#sequenceNumber)
      return this.#aside(badRequest('starting_after', `cannot be more than ${this.#sequenceNumber}, the last event's`));
    // The opening events wait for the model, so that its refusal can still be an error status.
    return this.#isBackground || this.#hasOutput || this.hasEnded ? this.#take() : '';
  }

  cutOff(error: StreamError): string {
    this.refusal = refusalOf(error, true);
    return this.#take() + this.#aside(this.refusal);
  }

  get #hasOutput(): boolean {
    return this.#response.output.items.length > 0;
  }

  #add(event: StreamEvent): void {
    const response = this.#response;
    if (event.type === 'error') {
      this.#fail(event.error);
    } else if (event.type === 'finish') {
      response.finish(event, this.#extras);
      this.#send(`response.${response.status}`, { response });
    } else {
      this.#extras.add(event);
      response.output.add(event);
      if (response.output.hasRetractedCall)
        this.#fail(new StreamError({ code: 'provider', providerCode: 'retracted', message: CALL_RETRACTED }));
    }
  }

  /** The SDKs throw on `error` alone, and only `response.failed` tells a client that resumes to stop. */
  #fail(error: StreamError): void {
    const [response, refusal] = [this.#response, refusalOf(error)];
    if (!this.#hasOutput) this.refusal = refusal;
    response.fail(error, error.partial.usage, this.#extras);
    this.#send('error', errorFields(refusal));
    this.#send('response.failed', { response });
  }

  #send: Send = (type, fields) => {
    if (++this.#sequenceNumber > this.#startingAfter) this.#frames += frameOf(type, this.#sequenceNumber, fields);
  };

  /** An error of this connection, not of the response. It repeats the last number, so resuming after it misses nothing. */
  #aside(error: RequestError): string {
    return frameOf('error', Math.max(this.#sequenceNumber, this.#startingAfter), errorFields(error));
  }

  #take(): string {
    const frames = this.#frames;
    this.#frames = '';
    return frames;
  }
}

/** Writes a response as one object at its end. */
export class WholeResponse implements Renderer {
  refusal: RequestError | undefined = undefined;
  readonly #runId: string;
  readonly #description: Description;
  readonly #answer = new AnswerBuilder();
  readonly #extras = new Extras();

  constructor(runId: string, description: Description) {
    this.#runId = runId;
    this.#description = description;
  }

  render({ events }: Slice): string {
    for (const event of events.map(deserialiseEvent)) {
      this.#answer.add(event);
      this.#extras.add(event);
      if (event.type === 'error') return this.cutOff(event.error);
      if (event.type !== 'finish') continue;
      const outcome = { answer: this.#answer.build(), error: null, hasEnded: true };
      return JSON.stringify(responseOf(this.#runId, this.#description, outcome, this.#extras));
    }
    return '';
  }

  cutOff(error: StreamError): string {
    this.refusal = refusalOf(error, this.#answer.build().parts.length > 0);
    return '';
  }
}

function frameOf(type: string, sequence_number: number, fields: object): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, sequence_number, ...fields })}\n\n`;
}

/** The API documents the fields at the top, but sends them under `error`, and Python's SDK throws only then. */
function errorFields(error: RequestError): object {
  return { code: error.code, message: error.message, param: error.details.field ?? null, ...openaiShape(error) };
}
