import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { StreamEvent } from '../events/events.ts';
import { deserialiseEvent } from '../events/serialise.ts';
import type { Outlet } from '../relay/reader.ts';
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

/** Streams a whole run in a protocol that has no cursor. The run goes on if the client leaves. */
export async function streamRun(
  c: RequestContext,
  { relay, streams }: Services,
  run: RunState,
  render: Render,
  headers: Record<string, string> = {},
): Promise<Response> {
  await relay.checkCursor(run, 0);
  const stream = streams.open(c.env.outgoing, { ...headersOf(run), ...headers });
  const outlet = eventOutlet(
    (events) => stream.write(render(events)),
    () => stream.end(),
  );
  const reader = relay.read(run, 0, outlet);
  stream.onClose(() => reader.close());
  return RESPONSE_ALREADY_SENT;
}

/** JSON has no line breaks, so it needs none of `encodeSse`'s care. */
export function jsonFrame(payload: object): string {
  return `data: ${JSON.stringify(payload)}\n\n`;
}
