import { StreamError } from '../core/stream-error.ts';

export type Fetch = (url: string | URL, init: RequestInit) => Promise<Response>;

export interface RequestOptions extends Omit<RequestInit, 'body' | 'signal'> {
  /** A plain object or an array is sent as JSON. With a body, the method defaults to POST. */
  body?: BodyInit | object | null;
  fetch?: Fetch;
}

export interface PreparedRequest {
  method: string;
  headers: Headers;
  send(signal: AbortSignal): Promise<Response>;
}

export function prepareRequest(url: string | URL, options: RequestOptions): PreparedRequest {
  const { fetch = globalThis.fetch, body: given, ...init } = options;
  const method = (init.method ?? (given === undefined || given === null ? 'GET' : 'POST')).toUpperCase();
  const headers = toHeaders(init.headers);
  const isJson = Array.isArray(given) || (!!given && [Object.prototype, null].includes(Object.getPrototypeOf(given)));
  const body = isJson ? JSON.stringify(given) : (given as BodyInit | null | undefined);
  // `fetch` labels a string as text/plain, which model APIs refuse.
  if (typeof body === 'string' && /^\s*[{[]/.test(body) && !headers.has('content-type')) {
    headers.set('content-type', 'application/json');
  }
  if (!headers.has('accept')) headers.set('accept', 'text/event-stream, */*;q=0.5');
  return { method, headers, send: (signal) => fetch(url, { ...init, method, headers, body, signal }) };
}

function toHeaders(init: HeadersInit | undefined): Headers {
  try {
    return new Headers(init);
  } catch {
    // The platform's message quotes the value, which is usually a key.
    const message = 'A request header is not valid: look for a line break or a non-ASCII character in the key';
    throw new StreamError({ code: 'malformed', message });
  }
}
