import type { AnswerEvent, Part, SourceEvent, ToolCallEvent, ToolResultEvent } from 'tokenwire';

export interface ShownCall extends ToolCallEvent {
  result?: ToolResultEvent;
  needsApproval?: boolean;
}

/** What the page shows of an answer beside its text: its calls with their outcomes, and its sources. */
export class Activity {
  readonly list: (ShownCall | SourceEvent)[] = [];
  readonly #callsById = new Map<string, ShownCall>();
  #stepStart = 0;

  constructor(parts: readonly Part[] = []) {
    for (const part of parts) this.add(part);
  }

  add(event: AnswerEvent | Part): void {
    switch (event.type) {
      case 'tool-call': {
        const call = { ...event };
        this.list.push(call);
        this.#callsById.set(call.id, call);
        break;
      }
      case 'tool-result':
      case 'approval':
        Object.assign(
          this.#callsById.get(event.id) ?? {},
          event.type === 'approval' ? { needsApproval: true } : { result: event },
        );
        break;
      case 'source':
        this.list.push(event);
        break;
      case 'step':
        this.#stepStart = this.list.length;
        break;
      case 'reset':
        this.list.length = this.#stepStart;
        break;
    }
  }
}
