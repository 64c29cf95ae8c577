import type { StreamEvent } from 'tokenwire';

export interface LoggedEvent {
  /** From 1. */
  number: number;
  event: StreamEvent;
  line: number | undefined;
}

/** A stream's events, all together and by type. */
export class EventLog {
  readonly all: LoggedEvent[] = [];
  readonly byType = new Map<string, LoggedEvent[]>();

  add(event: StreamEvent, line?: number): void {
    const logged = { number: this.all.length + 1, event, line };
    this.all.push(logged);
    if (!this.byType.get(event.type)?.push(logged)) this.byType.set(event.type, [logged]);
  }
}
