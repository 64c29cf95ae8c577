export interface SseMessage {
  type?: string;
  data?: string;
  id?: string | number;
  /** The reconnection time to ask of the client, in milliseconds. */
  retry?: number;
}

/** The headers that keep caches, compressors and nginx from holding a stream back. */
export const SSE_HEADERS: Readonly<Record<string, string>> = {
  'Content-Type': 'text/event-stream',
  'Cache-Control': 'no-cache, no-transform',
  Connection: 'keep-alive',
  'X-Accel-Buffering': 'no',
};

/** Writes one event. Any `data` is safe; a parser gives it back with CR and CRLF as LF. */
export function encodeSse({ type, data, id, retry }: SseMessage): string {
  let frame = '';
  if (type !== undefined) frame += `event: ${oneLine('type', type)}\n`;
  if (id !== undefined) frame += `id: ${typeof id === 'number' ? id : eventId(id)}\n`;
  if (retry !== undefined) {
    if (!Number.isSafeInteger(retry) || retry < 0) throw new TypeError('retry must be a whole number of milliseconds');
    frame += `retry: ${retry}\n`;
  }
  if (data !== undefined) {
    if (typeof data !== 'string') throw new TypeError('data must be a string: pass JSON.stringify(value)');
    frame += `data: ${hasLineBreak(data) ? data.replace(/\r\n?|\n/g, '\ndata: ') : data}\n`;
  }
  return `${frame}\n`;
}

function hasLineBreak(text: string): boolean {
  return text.includes('\n') || text.includes('\r');
}

function oneLine(field: string, value: string): string {
  if (hasLineBreak(value)) throw new TypeError(`${field} must not contain a line break`);
  return value;
}

function eventId(id: string): string {
  if (id.includes('\0')) throw new TypeError('id must not contain NUL: parsers ignore such an id');
  return oneLine('id', id);
}
