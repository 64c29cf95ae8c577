import type { ExtraEvent, StreamEvent, ToolCallEvent } from '../core/events.ts';
import { asObject } from '../core/json.ts';
import { StreamError } from '../core/stream-error.ts';

interface HeldCall {
  /** Gemini's signature for the call, which must come just before it. */
  signature?: ExtraEvent;
  /** Undefined until its arguments are whole. */
  call?: ToolCallEvent;
}

/**
 * For a protocol whose client runs every call that it is sent. A call that the server may yet run is held back, and
 * goes out at the end if it has got neither a result nor an approval. Only a run with no steps streams its calls.
 */
export class ClientCalls {
  hasFailed = false;
  hasServerCalls = false;
  #holdsAll: boolean;
  /** The ids of the calls that have gone out in pieces. */
  readonly #streamed = new Set<string>();
  readonly #held = new Set<HeldCall>();
  /** By id. Some models use the same ids in every step, and a result is for the latest. */
  readonly #latest = new Map<string, HeldCall>();
  readonly #ofStep = new Map<string, HeldCall>();
  #signature: ExtraEvent | undefined = undefined;
  #streamedCalls = 0;
  #completedCalls = 0;

  /** `holdsAll` is for a reply that is not streamed, which loses nothing by waiting. */
  constructor(holdsAll = false) {
    this.#holdsAll = holdsAll;
  }

  /** The events to render in place of this one. */
  take(event: StreamEvent): StreamEvent[] {
    switch (event.type) {
      case 'step':
        this.#holdsAll = true;
        this.#ofStep.clear();
        return [event];
      case 'extra':
        if (!this.#holdsAll || event.name !== 'extra_content' || asObject(event.value).id === undefined) return [event];
        this.#signature = event;
        return [];
      case 'tool-delta':
        if (this.#holdsAll) {
          this.#hold(event.id);
          return [];
        }
        this.#streamed.add(event.id);
        this.#streamedCalls = Math.max(this.#streamedCalls, event.index + 1);
        return [event];
      case 'tool-call':
        return this.#complete(event);
      case 'tool-result':
      case 'approval':
        return this.#withdraw(event.id);
      case 'finish': {
        const calls = [...this.#held].flatMap(({ signature, call }) => (call ? [signature ?? [], call].flat() : []));
        const isDone = this.hasServerCalls && calls.length + this.#streamed.size === 0;
        if (isDone && event.finishReason === 'tool_calls')
          return [{ ...event, finishReason: 'stop', rawFinishReason: null }];
        return [...calls, event];
      }
      default:
        return [event];
    }
  }

  #complete(call: ToolCallEvent): StreamEvent[] {
    if (this.#completedCalls < this.#streamedCalls) {
      this.#completedCalls++;
      return [call];
    }
    this.#hold(call.id).call = call;
    return [];
  }

  #hold(id: string): HeldCall {
    let held = this.#ofStep.get(id);
    if (held === undefined || (held.call !== undefined && id === '')) {
      held = { signature: this.#signature };
      this.#signature = undefined;
      this.#held.add(held);
      this.#latest.set(id, held);
      this.#ofStep.set(id, held);
    }
    return held;
  }

  #withdraw(id: string): StreamEvent[] {
    this.hasServerCalls = true;
    const held = this.#latest.get(id);
    if (held !== undefined) this.#held.delete(held);
    else if (this.#streamed.has(id)) {
      this.hasFailed = true;
      const message = 'A call that was already sent ran on the server. Its producer must emit "step" before it.';
      return [{ type: 'error', error: new StreamError({ code: 'provider', providerCode: 'retracted', message }) }];
    }
    return [];
  }
}
