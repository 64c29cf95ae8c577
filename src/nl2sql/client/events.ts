import type { StreamEvent } from '../../core/events.ts';
import { asNumber, asObject, asString, asWord } from '../../core/json.ts';
import type { StreamErrorCode } from '../../core/stream-error.ts';
import { END_ANSWER, markerOf, NO_TASK } from '../../decode/dialects/nl2sql.ts';

export const NL2SQLEventType = { MESSAGE: 'message', DICT: 'dict', ERROR: 'error', END: 'end' } as const;
export type NL2SQLEventType = (typeof NL2SQLEventType)[keyof typeof NL2SQLEventType];

/** The pipeline's own nodes, in the order in which they run. */
export const NL2SQLNode = {
  GET_REC_DATASET: 'get_rec_dataset',
  GET_REC_DATASET_INFO: 'get_rec_dataset_info',
  GENERATE_PROCESS: 'generate_process',
} as const;

export interface NL2SQLEvent {
  event: NL2SQLEventType;
  /** Empty for `end`, and for an error outside any node. */
  node: string;
  /** A node's state marker or note, a piece of SQL, or the error's message. */
  message: string;
  task: number;
  /** On an error: `provider` for one that the server reports, or else how the request failed. */
  code?: StreamErrorCode;
}

/** The protocol's name for one of the library's events, if it has one. */
export function toNL2SQLEvent(event: StreamEvent): NL2SQLEvent | undefined {
  switch (event.type) {
    case 'text':
      return { event: 'dict', node: event.node ?? '', message: event.text, task: event.task ?? NO_TASK };
    case 'node':
      return { event: 'message', node: event.node, message: markerOf(event), task: event.task };
    case 'extra': {
      if (event.name !== 'message') return undefined;
      const { node, msg, task } = asObject(event.value);
      return { event: 'message', node: asString(node), message: asWord(msg), task: asNumber(task) ?? NO_TASK };
    }
    case 'error':
      return {
        event: 'error',
        node: event.error.node ?? '',
        message: event.error.message,
        task: NO_TASK,
        code: event.error.code,
      };
    case 'finish':
      return { event: 'end', node: '', message: END_ANSWER, task: NO_TASK };
    default:
      return undefined;
  }
}
