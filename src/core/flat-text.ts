import type { StreamEvent } from './events.ts';
import { STEP_BREAK } from './parts.ts';
import type { Failure } from './stream-error.ts';

// For clients that know nothing of steps, and append every piece to one text.

export const RETRACTED: Failure = {
  code: 'provider',
  providerCode: 'retracted',
  message: 'The model took back its answer. The text so far is not valid: the stored run has the new one.',
};

/** Puts a blank line between the texts of two steps, as `joinSteps` does for a whole answer. */
export class StepBreaks {
  /** What goes before the next piece of each kind. A kind that has had no piece yet has no entry. */
  readonly #leads: { text?: string; reasoning?: string } = {};

  /** The event to show in place of this one. */
  apply<Event extends StreamEvent>(event: Event): Event {
    const leads = this.#leads;
    if (event.type === 'step') {
      if (leads.text !== undefined) leads.text = STEP_BREAK;
      if (leads.reasoning !== undefined) leads.reasoning = STEP_BREAK;
    } else if (event.type === 'replace') {
      leads.text = event.text === '' ? undefined : '';
    } else if ((event.type === 'text' || event.type === 'reasoning') && event.text !== '') {
      const lead = leads[event.type as 'text' | 'reasoning'];
      leads[event.type as 'text' | 'reasoning'] = '';
      if (lead) return { ...event, text: lead + event.text };
    }
    return event;
  }
}
