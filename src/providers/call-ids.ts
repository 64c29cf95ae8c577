import { faultOf } from '../core/event-fields.ts';
import type { StreamEvent } from '../core/events.ts';
import { asObject } from '../core/json.ts';
import type { Producer } from './producer.ts';

/** Keeps the ids of a conversation's calls apart. Kimi and others number their calls from 0 in every answer. */
export class CallIds {
  readonly #taken: Set<string>;
  /** The last number tried after each stem, so that many equal ids take linear time. */
  readonly #counters = new Map<string, number>();

  constructor(taken: string[] = []) {
    this.#taken = new Set(['', ...taken]);
  }

  /** The id itself if it is free, or else with another number at its end, which is the form that Kimi expects. */
  claim(wanted: string): string {
    let id = wanted;
    while (this.#taken.has(id)) {
      const stem = wanted.slice(0, -3) + wanted.slice(-3).replace(/\d+$/, '') || 'call_';
      const number = (this.#counters.get(stem) ?? 0) + 1;
      this.#counters.set(stem, number);
      id = stem + number;
    }
    this.#taken.add(id);
    return id;
  }
}

/** Renames a new call whose id the prompt already holds, for clients that file each result under its call's id. */
export function withNewCallIds(producer: Producer): Producer {
  return (input, emit, signal) => {
    const ids = new CallIds(input.messages.flatMap(({ tool_calls }) => tool_calls?.map(({ id }) => id) ?? []));
    const newIds = new Map<string, string>();
    /** The calls that have begun and are not complete, by index. */
    const open = new Map<number, { oldId: string; newId: string }>();
    const complete = (oldId: string): string => {
      // A call whose id came only after its pieces is the oldest open one.
      const [index = -1, call] =
        open.entries().find(([, call]) => call.oldId === oldId) ?? open.entries().next().value ?? [];
      open.delete(index);
      const newId = call?.newId ?? ids.claim(oldId);
      newIds.set(oldId, newId);
      return newId;
    };
    const renamed = (event: StreamEvent): StreamEvent => {
      // What is not an event is for the run to refuse.
      if (faultOf(event) !== undefined) return event;
      if (event.type === 'tool-delta') {
        const call = open.getOrInsertComputed(event.index, () => ({ oldId: event.id, newId: ids.claim(event.id) }));
        return { ...event, id: call.newId };
      }
      if (event.type === 'tool-call') return { ...event, id: complete(event.id) };
      if (event.type === 'tool-result' || event.type === 'approval')
        return { ...event, id: newIds.get(event.id) ?? event.id };
      // Gemini's signature names the call that follows it. With an empty id, it goes to that call whatever its new one.
      const isSignature = event.type === 'extra' && event.name === 'extra_content' && asObject(event.value).id;
      return isSignature ? { ...event, value: { ...asObject(event.value), id: '' } } : event;
    };
    return producer(input, (event) => emit(renamed(event)), signal);
  };
}
