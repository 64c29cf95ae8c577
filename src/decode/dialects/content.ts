import { asWord } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';

/**
 * `{content, create_at}` frames, then `[DONE]`, `{session_id}` and `[END]`. The model servers behind such a chat
 * server send frames without `create_at`, and end by closing.
 */
export const content: Dialect<'content'> = {
  name: 'content',
  holes: { content: true, create_at: true },
  recognises: (payload) =>
    (payload.content !== undefined && payload.create_at !== undefined) ||
    (Object.keys(payload).length === 1 && (typeof payload.content === 'string' || payload.session_id !== undefined)),
  open(out) {
    let endsByClosing: boolean | undefined;
    let isDone = false;
    return {
      read(payload, eventType): void {
        if (eventType === 'error') return;
        const sessionId = asWord(payload.session_id);
        if (sessionId !== '') out.sessionId = sessionId;
        if (typeof payload.content === 'string' || typeof payload.content === 'number') {
          endsByClosing ??= payload.create_at === undefined;
          out.text(asWord(payload.content));
        } else if (sessionId === '') {
          out.unknown(eventType, payload);
        }
      },
      marker(marker): void {
        isDone = true;
        if (marker === '[END]') out.finish();
      },
      isComplete: () => isDone || endsByClosing === true,
    };
  },
};
