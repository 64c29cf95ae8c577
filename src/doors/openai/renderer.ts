import type { StreamEvent } from '../../core/events.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { Slice } from '../../store/slices.ts';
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
  #hasBegun = false;

  constructor(completion: Completion, isStreamed: boolean) {
    this.#completion = completion;
    this.#isStreamed = isStreamed;
  }

  get hasEnded(): boolean {
    return this.#retractions.hasFailed;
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
    for (const event of stored) if (!this.hasEnded) events.push(this.#retractions.check(event));
    const first = events.find(({ type }) => type !== 'start');
    if (first === undefined) return '';
    if (first.type === 'error') this.refusal = refusalOf(first.error);
    const frames = this.#completion.chunksOf(events).map(jsonFrame).join('');
    const { ending } = this.#completion;
    // The SDKs take a stream that just ends for a success.
    if (ending instanceof StreamError) return frames + jsonFrame(openaiShape(refusalOf(ending)));
    return ending === 'finished' ? frames + DONE_FRAME : frames;
  }

  #whole(events: StreamEvent[]): string {
    this.#hasBegun ||= events.some(({ type }) => type !== 'start' && type !== 'error');
    this.#completion.gather(events);
    const { ending } = this.#completion;
    if (ending instanceof StreamError) this.refusal = refusalOf(ending, this.#hasBegun);
    return ending === 'finished' ? JSON.stringify(this.#completion.whole()) : '';
  }
}
