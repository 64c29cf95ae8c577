import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { asObject, parseJson } from '../core/json.ts';
import { SSE_HEADERS } from '../sse/encode.ts';
import { type Playback, play } from './playback.ts';
import { type Beat, completionOf, eventsOf, type ScriptStep, streamOf } from './script.ts';

export interface MockReply extends Playback {
  /** What to say, as an OpenAI chat stream. One string is cut into words. */
  script?: string | ScriptStep[];
  /** A recorded body in any dialect, sent byte for byte. */
  capture?: string | Uint8Array;
  /** From 300 up, the reply is an error with `body`. */
  status?: number;
  body?: string | object;
  headers?: Record<string, string>;
}

export interface MockRequest {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  /** Parsed, if it is JSON. */
  body: unknown;
  /** How many events of the reply have been sent so far, whole or in part. */
  sentEvents: number;
  /** Resolves `completed` when the whole reply was sent, and `disconnected` when the connection closed first. */
  closed: Promise<'completed' | 'disconnected'>;
}

export interface MockOptions extends MockReply {
  /** Changes to the reply for each request. The last of a list repeats. */
  replies?: MockReply[] | ((request: MockRequest, index: number) => MockReply | Promise<MockReply>);
  /** Refuse requests that do not carry this key. */
  apiKey?: string;
  /** Default: a free one. The mock listens on 127.0.0.1. */
  port?: number;
}

export interface Mock {
  /** An OpenAI-style base URL. Every path gets the same replies. */
  url: string;
  /** The last 10,000 requests. */
  requests: MockRequest[];
  close(): Promise<void>;
}

const DEFAULT_SCRIPT = 'This is the tokenwire mock. 这是模拟的回答。';
const MAX_REQUESTS = 10_000;
const FAULTS = ['stall', 'cut', 'reset', 'error'];

/** Starts a model server for tests. */
export async function startMock({ replies, apiKey, port = 0, ...defaults }: MockOptions = {}): Promise<Mock> {
  for (const reply of Array.isArray(replies) ? replies : [{}]) bodyOf({ ...defaults, ...reply }, false);
  const requests: MockRequest[] = [];
  let count = 0;

  const replyTo = async (request: MockRequest, index: number): Promise<MockReply> => {
    const { authorization, 'x-api-key': headerKey } = request.headers;
    if (apiKey !== undefined && authorization !== `Bearer ${apiKey}` && headerKey !== apiKey) {
      return { status: 401, body: { error: { message: 'Invalid API key', code: 'invalid_api_key' } } };
    }
    const own = Array.isArray(replies) ? (replies[index] ?? replies.at(-1)) : await replies?.(request, index);
    return { ...defaults, ...own };
  };

  const serve = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const gone = new AbortController();
    const { promise: closed, resolve } = Promise.withResolvers<'completed' | 'disconnected'>();
    response.once('close', () => {
      gone.abort();
      resolve(response.writableEnded ? 'completed' : 'disconnected');
    });
    const sent = await text(incoming);
    const { method = '', url: path = '', headers } = incoming;
    const request = { method, path, headers, body: parseJson(sent) ?? sent, sentEvents: 0, closed };
    if (requests.push(request) > MAX_REQUESTS) requests.shift();

    const reply = await replyTo(request, count++);
    const { stream = headers.accept !== 'application/json' } = asObject(request.body);
    const { beats, isJson } = bodyOf(reply, stream === false);
    response.statusCode = reply.status ?? 200;
    const replyHeaders = { ...(isJson ? { 'Content-Type': 'application/json' } : SSE_HEADERS), ...reply.headers };
    for (const [name, value] of Object.entries(replyHeaders)) response.setHeader(name, value);
    await play(response, beats, reply, gone.signal, () => request.sentEvents++);
  };

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error: Error) => {
      if (!response.headersSent) response.statusCode = 500;
      response.end(JSON.stringify({ error: { message: `The mock could not reply: ${error.message}` } }));
    });
  });
  await once(server.listen({ port, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function bodyOf(reply: MockReply, isUnstreamed: boolean): { beats: Beat[]; isJson: boolean } {
  const { status = 200, capture, script = DEFAULT_SCRIPT, fault, splitBytes } = reply;
  if (fault && !FAULTS.includes(fault.kind)) throw new TypeError(`fault.kind must be one of: ${FAULTS.join(', ')}`);
  if (typeof splitBytes === 'number' && !(Number.isInteger(splitBytes) && splitBytes > 0)) {
    throw new TypeError('splitBytes must be a positive whole number, or a list of offsets');
  }
  const whole = (body: string | object): ReturnType<typeof bodyOf> => ({
    beats: [Buffer.from(typeof body === 'string' ? body : JSON.stringify(body))],
    isJson: true,
  });
  if (reply.body !== undefined) return whole(reply.body);
  if (capture !== undefined) return { beats: eventsOf(capture), isJson: status >= 300 };
  if (status >= 300) return whole({ error: { message: `The mock failed with status ${status}, as it was told to` } });
  return isUnstreamed ? whole(completionOf(script)) : { beats: streamOf(script), isJson: false };
}
