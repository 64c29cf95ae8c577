import type { StreamEvent } from '../../core/events.ts';
import { StepBreaks } from '../../core/flat-text.ts';
import { encodeSse } from '../../sse/encode.ts';
import { DONE_FRAME, EventRenderer, jsonFrame } from '../rendering.ts';

/** `{content, create_at}` frames, then `[DONE]`, the session id and `[END]`. */
export class ChatFrames extends EventRenderer {
  readonly #tail: string;
  readonly #breaks = new StepBreaks();

  constructor(sessionId: string) {
    super();
    this.#tail = DONE_FRAME + jsonFrame({ session_id: sessionId }) + encodeSse({ data: '[END]' });
  }

  protected renderEvent(stored: StreamEvent): string {
    const event = this.#breaks.apply(stored);
    switch (event.type) {
      case 'text':
      case 'refusal':
        return jsonFrame({ content: event.text, create_at: Date.now() });
      case 'error': {
        const { code, providerCode, message } = event.error;
        const data = JSON.stringify({ error: { code: providerCode ?? code, message } });
        return encodeSse({ type: 'error', data }) + this.#tail;
      }
      default:
        return event.type === 'finish' ? this.#tail : '';
    }
  }
}
