import { CUT_OFF_COMMENT } from '../../client/resuming-fetch.ts';
import type { StreamEvent } from '../../core/events.ts';
import { deserialiseEvent } from '../../core/serialise.ts';
import type { StreamError } from '../../core/stream-error.ts';
import { ChunkRestorer, type UiChunk } from '../../sessions/ui-transcript.ts';
import type { Slice } from '../../store/slices.ts';
import type { Renderer } from '../door.ts';
import { DONE_FRAME, jsonFrame, Retractions } from '../rendering.ts';
import { EventChunks } from './event-chunks.ts';
import type { UiMessage } from './messages.ts';

export interface ChunkReading {
  runId: string;
  /** The message that the run adds to. */
  continued: UiMessage | undefined;
  /** What to send before the run's own chunks. */
  opening: Iterable<UiChunk>;
  /** How many chunks the client has had. They are left out. */
  after: number;
  /** Whether the client has been reading since before the run ended. */
  isWatching: boolean;
  onFinish(): void;
}

/** Writes a run as UI message chunks: an agent's own, or else ones made from the events. */
export class UiChunks implements Renderer {
  readonly #reading: ChunkReading;
  readonly #restorer = new ChunkRestorer();
  readonly #retractions = new Retractions();
  readonly #converter: EventChunks;
  #frames = '';
  #toSkip: number;
  #hasAgentAborted = false;

  constructor(reading: ChunkReading) {
    this.#reading = reading;
    this.#toSkip = reading.after;
    this.#converter = new EventChunks(reading.runId, reading.continued, (chunk) => this.#send(chunk));
    for (const chunk of reading.opening) this.#send(chunk);
  }

  get hasEnded(): boolean {
    return this.#retractions.hasFailed;
  }

  render({ events }: Slice): string {
    for (const line of events) if (!this.hasEnded) this.#add(deserialiseEvent(line));
    return this.#takeFrames();
  }

  cutOff(error: StreamError): string {
    if (error.code === 'truncated') this.#frames += `: ${CUT_OFF_COMMENT}\n`;
    // What follows is no chunk of the run's, so the client cannot have had it.
    this.#toSkip = 0;
    this.#fail(error);
    return this.#takeFrames();
  }

  #add(stored: StreamEvent): void {
    const chunk = this.#restorer.restore(stored);
    const { isAgent } = this.#restorer;
    const event = isAgent ? stored : this.#retractions.check(stored);
    if (chunk !== undefined) {
      this.#hasAgentAborted = chunk.type === 'abort';
      this.#send(chunk);
    } else if (event.type === 'error') {
      this.#fail(event.error);
    } else {
      if (!isAgent) this.#converter.add(event);
      if (event.type !== 'finish') return;
      this.#reading.onFinish();
      this.#frames += DONE_FRAME;
    }
  }

  #fail({ code, providerCode, message }: StreamError): void {
    if (!this.#restorer.isAgent) {
      this.#converter.start();
      this.#converter.endTexts();
    }
    // A Stop is no error for a client that watches it happen. One that was away must learn that this is not all.
    const isWatchedStop = code === 'aborted' && !providerCode && this.#reading.isWatching;
    if (!this.#hasAgentAborted) this.#send(isWatchedStop ? { type: 'abort' } : { type: 'error', errorText: message });
    this.#frames += DONE_FRAME;
  }

  #send(chunk: UiChunk): void {
    if (this.#toSkip > 0) this.#toSkip--;
    else this.#frames += jsonFrame(chunk);
  }

  #takeFrames(): string {
    const frames = this.#frames;
    this.#frames = '';
    return frames;
  }
}
