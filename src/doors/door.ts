import type { JsonObject } from '../core/json.ts';
import type { StreamError } from '../core/stream-error.ts';
import type { User } from '../core/user.ts';
import type { Nl2sqlService } from '../nl2sql/service/service.ts';
import type { Models } from '../providers/models.ts';
import type { Relay } from '../runs/relay.ts';
import type { RunRequest } from '../runs/starter.ts';
import type { RunState } from '../store/records.ts';
import type { Slice } from '../store/slices.ts';
import type { RequestError } from './request-error.ts';

/** One protocol by which clients reach runs. It says what to do and what to write; `server/driver.ts` does both. */
export interface Door {
  routes: Route[];
  errorShape: ErrorShape;
}

/** What doors are built from. */
export interface Services {
  relay: Relay;
  models: Models;
  nl2sql: Pick<Nl2sqlService, 'pipelines'> & { modelName: string };
}

/** An error's body in a door's own protocol. */
export type ErrorShape = (error: RequestError) => object | string;

export interface Route {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  /** `:id` stands for one segment, and `:rest` for all that follows, slashes included. */
  path: string;
  /** How its body is read. With none, it is not. */
  body?: BodyRules;
  /** Only where a request changes nothing, because a browser sends its cookies for other sites too. */
  allowCookie?: boolean;
  parse(call: Call): Plan | Promise<Plan>;
}

export interface BodyRules {
  allowForm?: boolean;
  /** Whether a field `token` may stand in for the header. The body is then read before its sender is known. */
  allowToken?: boolean;
  /** A lower limit than the relay's. */
  maxBytes?: number;
}

/** A request, once its user is known and its body has been read. */
export interface Call {
  user: User;
  /** The `:id` or `:rest` of the path. */
  id: string;
  query: URLSearchParams;
  header(name: string): string | undefined;
  body: JsonObject;
  /** Claims room for a reply of this size before it is loaded, or throws a 429. */
  reserve(bytes: number): void;
}

/** What a door wants done for a call. */
export type Plan = Reply | Reading | Start;

/** A whole response. */
export interface Reply {
  status: number;
  json?: unknown;
}

/** Starts a run, and then reads it. */
export interface Start<Outcome extends Reading | Reply = Reading | Reply> {
  start: Omit<RunRequest, 'user' | 'body' | 'idempotency' | 'traceHeaders' | 'requestId' | 'traceId'>;
  /** The request's own fields, where they are not an HTTP request's body. */
  body?: JsonObject;
  /** `isNew` is false for a run that the same `Idempotency-Key` started before. */
  read(run: RunState & { isNew: boolean }): Outcome | Promise<Outcome>;
}

/** Sends a run's events to the client. */
export interface Reading {
  run: RunState;
  /** The sequence number after which to begin. Default 0. */
  cursor?: number;
  renderer: Renderer;
  headers?: Record<string, string>;
  /**
   * When the response begins. Until it has, a failed run can still be an error status. `with-output` waits for the
   * renderer's first output or the first heartbeat, and `at-end` sends that output as a JSON body. Default: at once.
   */
  opens?: 'with-output' | 'at-end';
  /** Whether the run is cancelled once its last client has left. */
  stopsIfLeft?: boolean;
}

/** Turns a run's events into what one client is sent. It sees them in order, a slice at a time. */
export interface Renderer {
  render(slice: Slice): string;
  /** The last output, when the rest of the run cannot be read here. With the code `truncated`, it can be elsewhere. */
  cutOff(error: StreamError): string;
  /** Set if the run failed with nothing to show. It is sent in place of the output, unless the response has begun. */
  readonly refusal?: RequestError;
  /** Set if it has written an ending of its own, and has no use for the rest of the run. */
  readonly hasEnded?: boolean;
}

export const NO_CONTENT: Reply = { status: 204 };
