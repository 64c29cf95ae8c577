import type { Dialect } from './engine/dialect.ts';
import { asNumber, asString, asWord } from './engine/json.ts';

const STATE_MARKER = /##(开始执行|执行完成)<([^<>]*)>##/;

/** An NL2SQL pipeline's `message`, `dict`, `error` and `end` events. */
export const nl2sql: Dialect = {
  holes: { msg: true },
  recognises: (payload, eventType) =>
    (typeof payload.node === 'string' && payload.msg !== undefined) ||
    (eventType === 'end' && payload.status === 'done'),
  open: (out) => ({
    read(payload, eventType): void {
      const node = asString(payload.node);
      const task = asNumber(payload.task) ?? -1;
      const text = asWord(payload.msg);
      if (eventType === 'dict') {
        // A piece is never searched for markers: SQL may contain one.
        if (text !== '') out.emit({ type: 'text', text, node, task });
      } else if (eventType === 'end') {
        const status = asString(payload.status) || 'done';
        out.finishReason(status);
        if (status === 'done') out.finish();
        else out.fail({ code: 'provider', message: `The pipeline ended with the status "${status}"` });
      } else if (eventType !== 'error') {
        const marker = eventType === 'message' ? STATE_MARKER.exec(text) : null;
        if (marker === null) out.unknown(eventType, payload);
        else out.emit({ type: 'node', node: node || (marker[2] ?? ''), state: stateOf(marker[1]), task });
      }
    },
  }),
};

function stateOf(word: string | undefined): 'start' | 'complete' {
  return word === '开始执行' ? 'start' : 'complete';
}
