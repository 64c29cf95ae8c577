import type { StreamEvent } from '../../core/events.ts';
import { StepBreaks } from '../../core/flat-text.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { Slice } from '../../store/slices.ts';
import { ClientCalls } from '../client-calls.ts';
import type { Renderer } from '../door.ts';
import { DONE_FRAME, jsonFrame, Retractions } from '../rendering.ts';
import type { RequestError } from '../request-error.ts';
import type { Completion } from './completion.ts';
import { openaiShape, refusalOf } from './errors.ts';

/** Writes a completion as a stream of chunks, or as one object at its end. */
export class CompletionRenderer implements Renderer {
  refusal: RequestError | undefined = undefined;
  readonly #completion: Completion;
  readonly #isStreamed: boolean;
  readonly #retractions = new Retractions();
  readonly #breaks = new StepBreaks();
  readonly #calls: ClientCalls;
  #hasBegun = false;

  constructor(completion: Completion, isStreamed: boolean) {
    this.#completion = completion;
    this.#isStreamed = isStreamed;
    this.#calls = new ClientCalls(!isStreamed);
  }

  get hasEnded(): boolean {
    return this.#retractions.hasFailed || this.#calls.hasFailed;
  }

  render({ events }: Slice): string {
    return this.#write(events.map(deserialiseEvent));
  }

  cutOff(error: StreamError): string {
    return this.#write([{ type: 'error', error }]);
  }

  #write(events: StreamEvent[]): string {
    return this.#isStreamed ? this.#chunks(events) : this.#whole(events);
  }

  #chunks(stored: StreamEvent[]): string {
    const events: StreamEvent[] = [];
    for (const event of stored) if (!this.hasEnded) this.#flatten(this.#retractions.check(event), events);
    const first = events.find(({ type }) => type !== 'start' && type !== 'step');
    if (first === undefined) return '';
    if (first.type === 'error') this.refusal = refusalOf(first.error, this.#calls.hasServerCalls);
    const frames = this.#completion.chunksOf(events).map(jsonFrame).join('');
    const { ending } = this.#completion;
    // The SDKs take a stream that just ends for a success.
    if (ending instanceof StreamError) return frames + jsonFrame(openaiShape(refusalOf(ending)));
    return ending === 'finished' ? frames + DONE_FRAME : frames;
  }

  #flatten(event: StreamEvent, into: StreamEvent[]): void {
    for (const shown of this.#calls.take(this.#breaks.apply(event))) into.push(shown);
  }

  #whole(stored: StreamEvent[]): string {
    this.#hasBegun ||= stored.some(({ type }) => type !== 'start' && type !== 'error');
    const events: StreamEvent[] = [];
    for (const event of stored) this.#flatten(event, events);
    this.#completion.gather(events);
    const { ending } = this.#completion;
    if (ending instanceof StreamError) this.refusal = refusalOf(ending, this.#hasBegun);
    return ending === 'finished' ? JSON.stringify(this.#completion.whole()) : '';
  }
}
