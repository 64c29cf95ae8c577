import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import type { User } from '../core/user.ts';
import type { Nl2sqlService } from '../nl2sql/service/service.ts';
import type { Relay } from '../runs/relay.ts';
import type { Observer } from '../runs/types.ts';
import type { Authenticator } from './auth.ts';
import type { EventStreams } from './event-stream.ts';
import type { ErrorShape } from './http-error.ts';
import type { Models } from './models.ts';
import type { Settings } from './options.ts';

export interface Trace {
  requestId: string;
  traceId: string;
  /** What goes upstream. */
  traceHeaders: Record<string, string>;
}

export interface Env {
  Bindings: HttpBindings;
  Variables: { trace: Trace; errorShape: ErrorShape | undefined };
}

export type App = Hono<Env>;
export type RequestContext = Context<Env>;

/** What a door has to work with. */
export interface Services {
  relay: Relay;
  models: Models;
  pipelines: Nl2sqlService['pipelines'];
  streams: EventStreams;
  settings: Settings;
  observer: Observer;
  authenticate: Authenticator;
  /** The request's user. A cookie counts only where `allowCookie` says so. */
  userOf(c: RequestContext, options?: { allowCookie?: boolean }): Promise<User>;
}
