import { type Answer, AnswerBuilder } from '../core/answer.ts';
import type { AnswerEvent } from '../core/events.ts';
import { RETRACTED, StepBreaks } from '../core/flat-text.ts';
import { QUOTA_CODE } from '../core/gateway-conventions.ts';
import { joinSteps } from '../core/parts.ts';
import { StreamError } from '../core/stream-error.ts';
import { readStream } from './read-stream.ts';

export type PushMessage<Id> =
  | { id: Id; code: 200; data: { text: string; reasonText: string; ended: false } }
  | { id: Id; code: 200; data: { text: string; replace: true; errorCode: string; ended: false } }
  | { id: Id; code: 200; data: { ended: true } }
  | { id: Id; code: number; msg: string; data: { code: string; message: string } }
  | { id: Id; code: 401; msg: string; command: 'user_login' };

export interface DialogRecord {
  reasonContent: string;
  content: string;
  error: StreamError | undefined;
}

export interface PushOptions<Id> {
  /** The request's id, repeated in every message. */
  id: Id;
  /** If it returns a promise, the next message waits for it. */
  send: (message: PushMessage<Id>) => unknown;
  /** Send no pieces, and resolve the whole text. */
  unstream?: boolean;
  /** Send no end message. */
  noEnded?: boolean;
  /** `'with-merged-content'` resolves `{reasonContent, content}`. Anything else resolves `{}`. */
  isStreamResolve?: boolean | string;
  /** Runs once on every ending. */
  onDialog?: (record: DialogRecord) => unknown;
  /** Runs after `onDialog`, with the same record. */
  reportDataReflow?: (record: DialogRecord) => unknown;
}

export type PushResult = string | { reasonContent?: string; content?: string };

/** Pushes an answer to a client as messages, over a WebSocket or anything else. Rejects only if a callback does. */
export async function pushStream<Id>(
  stream: AsyncIterable<AnswerEvent> | Response,
  options: PushOptions<Id>,
): Promise<PushResult> {
  const { id, send, unstream } = options;
  const builder = new AnswerBuilder();
  const breaks = new StepBreaks();
  let error: StreamError | undefined;
  let record: DialogRecord;
  try {
    for await (const event of Symbol.asyncIterator in stream ? stream : readStream(stream)) {
      if (event.type === undefined)
        throw new TypeError('pushStream takes events or a Response: wrap bytes in readStream');
      builder.add(event);
      if (event.type === 'reset' && !unstream) throw new StreamError(RETRACTED, builder.build());
      const message = unstream ? undefined : pieceMessage(id, breaks.apply(event));
      const sent = message && send(message);
      if (sent instanceof Promise) await sent;
    }
  } catch (cause) {
    const failure = { code: 'aborted', message: 'The answer could not be pushed', cause } as const;
    error = cause instanceof StreamError ? cause : new StreamError(failure, builder.build());
    if (error !== cause) throw cause;
  } finally {
    record = recordOf(builder.build(), error);
    await options.onDialog?.(record);
    if (typeof options.reportDataReflow === 'function') await options.reportDataReflow(record);
  }

  // Its message has replaced the text, and it ends as a success does.
  if (error !== undefined && error.code !== 'quota_exhausted') {
    await send(errorMessage(id, error));
    return {};
  }
  if (!options.noEnded) await send(endMessage(id));
  const { reasonContent, content } = record;
  if (unstream) return content;
  return options.isStreamResolve === 'with-merged-content' ? { reasonContent, content } : {};
}

export function pieceMessage<Id>(id: Id, event: AnswerEvent): PushMessage<Id> | undefined {
  switch (event.type) {
    case 'text':
    case 'refusal':
      return { id, code: 200, data: { text: event.text, reasonText: '', ended: false } };
    case 'reasoning':
      return { id, code: 200, data: { text: '', reasonText: event.text, ended: false } };
    case 'replace':
      return { id, code: 200, data: { text: event.text, replace: true, errorCode: QUOTA_CODE, ended: false } };
    default:
      return undefined;
  }
}

export function endMessage<Id>(id: Id): PushMessage<Id> {
  return { id, code: 200, data: { ended: true } };
}

export function errorMessage<Id>(id: Id, error: StreamError): PushMessage<Id> {
  const { code, message, providerCode, status } = error;
  if (code === 'unauthorized') return { id, code: 401, msg: message, command: 'user_login' };
  // Clients act on these two statuses, and treat every other failure alike.
  const shown = status === 429 || status === 504 ? status : 400;
  return { id, code: shown, msg: message, data: { code: providerCode ?? code, message } };
}

function recordOf({ parts, refusal }: Answer, error: StreamError | undefined): DialogRecord {
  const [text, reasoning] = [joinSteps(parts), joinSteps(parts, 'reasoning')];
  return { reasonContent: reasoning, content: error?.code === 'quota_exhausted' ? text : text + refusal, error };
}
