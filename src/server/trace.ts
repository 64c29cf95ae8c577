import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

export interface Trace {
  requestId: string;
  traceId: string;
  /** What goes upstream. */
  traceHeaders: Record<string, string>;
}

const PLAIN_ID = /^[\w.:=/+-]{1,128}$/;
const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-[\da-f]{16}-[\da-f]{2}$/;

/** The ids of a request. Incoming ones go into logs and headers, so only plain ones are kept. */
export function traceOf(headers: IncomingHttpHeaders): Trace {
  const plain = (name: string): string | undefined => PLAIN_ID.exec(String(headers[name] ?? ''))?.[0];
  const parent = TRACEPARENT.exec(String(headers.traceparent ?? ''));
  const requestId = plain('x-request-id') ?? randomUUID();
  const traceId = plain('trace_id') ?? parent?.[1] ?? requestId;
  return { requestId, traceId, traceHeaders: { trace_id: traceId, ...(parent && { traceparent: parent[0] }) } };
}
