import type { StreamEvent } from '../core/events.ts';
import { RETRACTED } from '../core/flat-text.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import type { Slice } from '../store/slices.ts';
import type { Renderer } from './door.ts';

/** For a protocol with no cursor. It reads each event, and shows a reading that is cut off as a failed run. */
export abstract class EventRenderer implements Renderer {
  readonly #retractions = new Retractions();

  get hasEnded(): boolean {
    return this.#retractions.hasFailed;
  }

  render({ events }: Slice): string {
    let output = '';
    for (const line of events)
      if (!this.hasEnded) output += this.renderEvent(this.#retractions.check(deserialiseEvent(line)));
    return output;
  }

  cutOff(error: StreamError): string {
    return this.renderEvent({ type: 'error', error });
  }

  protected abstract renderEvent(event: StreamEvent): string;
}

/** For a protocol that cannot take text back. It must end in an error, or retracted text would pass for the answer. */
export class Retractions {
  hasFailed = false;
  #hasText = false;

  /** The event to render in place of this one. */
  check(event: StreamEvent): StreamEvent {
    if (event.type === 'text') this.#hasText = true;
    if (event.type !== 'replace' && event.type !== 'reset') return event;
    if (event.type === 'replace' && !this.#hasText) return this.check({ type: 'text', text: event.text });
    this.hasFailed = true;
    return { type: 'error', error: new StreamError(RETRACTED) };
  }
}

/** JSON has no line breaks, so it needs none of `encodeSse`'s care. */
export function jsonFrame(payload: object): string {
  return `data: ${JSON.stringify(payload)}\n\n`;
}

export const DONE_FRAME = 'data: [DONE]\n\n';
