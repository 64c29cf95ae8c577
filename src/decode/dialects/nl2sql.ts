import type { NodeEvent } from '../../core/events.ts';
import { asNumber, asString, asWord } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';

export const NO_TASK = -1;
export const END_ANSWER = '[Done]';

type Marker = Pick<NodeEvent, 'node' | 'state'>;

const STATE_WORDS = { start: '开始执行', complete: '执行完成' } as const;
const STATE_MARKER = new RegExp(`##(${STATE_WORDS.start}|${STATE_WORDS.complete})<([^<>]*)>##`);

/** An NL2SQL pipeline's `message`, `dict`, `error` and `end` events. */
export const nl2sql: Dialect<'nl2sql'> = {
  name: 'nl2sql',
  holes: { msg: true },
  recognises: (payload, eventType) =>
    (typeof payload.node === 'string' && payload.msg !== undefined) ||
    (eventType === 'end' && payload.status === 'done'),
  open: (out) => ({
    read(payload, eventType): void {
      const node = asString(payload.node);
      const task = asNumber(payload.task) ?? NO_TASK;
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
        const marker = eventType === 'message' ? readMarker(text) : undefined;
        if (marker === undefined) out.unknown(eventType, payload);
        else out.emit({ type: 'node', node: node || marker.node, state: marker.state, task });
      }
    },
  }),
};

export function markerOf({ node, state }: Marker): string {
  return `\n##${STATE_WORDS[state]}<${node}>##\n`;
}

export function readMarker(message: string): Marker | undefined {
  const [, word, node = ''] = STATE_MARKER.exec(message) ?? [];
  return word === undefined ? undefined : { node, state: word === STATE_WORDS.start ? 'start' : 'complete' };
}
