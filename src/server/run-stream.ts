import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { StreamEvent } from '../core/events.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import type { Outlet } from '../runs/reader.ts';
import type { RunState } from '../store/records.ts';
import type { RequestContext, Services } from './context.ts';

/** Turns a run's events into one connection's frames. It sees them in order from the first, a batch at a time. */
export type Render = (events: StreamEvent[]) => string;

export function headersOf(run: RunState): Record<string, string> {
  return { 'X-Run-ID': run.id, 'X-Session-ID': run.sessionId };
}

/** An outlet that takes events, not their JSON. If the rest cannot be read here, it gets an error for an ending. */
export function eventOutlet(take: (events: StreamEvent[]) => Promise<void> | undefined, end: () => void): Outlet {
  return {
    write: (slice) => take(slice.events.map(deserialiseEvent)),
    end(error): void {
      if (error) void take([{ type: 'error', error }]);
      end();
    },
  };
}

export interface Following {
  /** Whether the run is cancelled once its last client has left. */
  stopsIfLeft?: boolean;
}

/** Sends a whole run to an outlet, for as long as the request's client stays. */
export function follow(
  c: RequestContext,
  { relay }: Services,
  run: RunState,
  outlet: Outlet,
  { stopsIfLeft }: Following,
): void {
  const { outgoing } = c.env;
  const reader = relay.read(run, 0, outlet);
  const leave = (): void => {
    reader.close();
    // With no store to ask through, the run ends with its lease anyway.
    if (stopsIfLeft && !outgoing.writableEnded && !relay.hasReaders(run)) relay.stop(run, 0).catch(() => {});
  };
  if (outgoing.closed) leave();
  else outgoing.once('close', leave);
}

/** Streams a whole run in a protocol that has no cursor. */
export async function streamRun(
  c: RequestContext,
  services: Services,
  run: RunState,
  render: Render,
  { headers, ...following }: Following & { headers?: Record<string, string> } = {},
): Promise<Response> {
  await services.relay.admitReader(run, 0);
  const stream = services.streams.open(c.env.outgoing, { ...headersOf(run), ...headers });
  const outlet = eventOutlet(
    (events) => stream.write(render(events)),
    () => stream.end(),
  );
  follow(c, services, run, outlet, following);
  return RESPONSE_ALREADY_SENT;
}

/** JSON has no line breaks, so it needs none of `encodeSse`'s care. */
export function jsonFrame(payload: object): string {
  return `data: ${JSON.stringify(payload)}\n\n`;
}
