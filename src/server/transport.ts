import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Identity } from './options.ts';

/** What the application says of a request that it hands to the relay. */
export interface Caller {
  /** Who is logged in. With nobody, the request needs a JWT. */
  user?: Identity | undefined;
}

/** What a request's user is found from. Without a `Caller`, the settings alone decide. */
export type Sender =
  { caller?: undefined; request: IncomingMessage } | { caller: Caller; request: { headers: IncomingHttpHeaders } };

/** A body's bytes, or its value if a framework has read it already. */
export type Body = AsyncIterable<Uint8Array> | { parsed: unknown };

/** One HTTP request and the way back to its client, whichever server carries them. */
export interface Transport {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  /** The same before a framework took the path that the relay is mounted under off it. */
  readonly originalUrl: string;
  readonly headers: IncomingHttpHeaders;
  readonly remoteAddress: string | undefined;
  readonly sender: Sender;
  body(): Body;

  /** Sends a whole response. */
  reply(status: number, headers: Record<string, string>, body: string | Uint8Array | undefined): void;
  /** Begins a streamed response with the status 200. */
  open(headers: Record<string, string>): void;
  /** Returns a promise if the client has fallen behind. It resolves when the client has caught up, or has gone. */
  write(text: string): Promise<void> | undefined;
  end(): void;
  /** Drops the connection, with whatever has not been sent. */
  destroy(): void;
  /** Calls back once the whole response has left or the client has gone: at once, if that is so already. */
  onClose(listener: () => void): void;
}

/** A route of the server itself. It holds no user's data, so it needs no token. */
export interface PublicRoute {
  path: string;
  serve(id: string, transport: Transport): Promise<PublicReply>;
}

export interface PublicReply {
  status: number;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}
