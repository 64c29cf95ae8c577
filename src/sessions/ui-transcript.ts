import type { StreamEvent } from '../core/events.ts';
import { asString, type JsonObject } from '../core/json.ts';

/** One piece of the AI SDK's UI message stream. */
export type UiChunk = JsonObject & { readonly type: string };

/** The name of the extra that holds a whole chunk. An agent's run begins with one. */
export const WHOLE_CHUNK = 'ui';
/** The name of the extra that holds a chunk less its bulk, which the event after it has. */
export const CHUNK_HEAD = 'ui_head';

/** Gets an agent's chunks back from the events that `fromUIMessageStream` made of them. */
export class ChunkRestorer {
  /** Whether the events so far are an agent's. */
  isAgent = false;
  #head: UiChunk | undefined = undefined;

  restore(event: StreamEvent): UiChunk | undefined {
    if (event.type === 'extra' && event.name === WHOLE_CHUNK) {
      this.isAgent = true;
      return event.value as UiChunk;
    }
    if (!this.isAgent) return undefined;
    switch (event.type) {
      case 'extra':
        if (event.name === CHUNK_HEAD) this.#head = event.value as UiChunk;
        return undefined;
      case 'text':
      case 'reasoning':
        return (
          this.#complete({ delta: event.text }) ?? { type: `${event.type}-delta`, id: event.part, delta: event.text }
        );
      case 'tool-delta':
        // A call that came whole is also given as one piece, which no chunk had.
        if (this.#head !== undefined || event.arguments === '') return undefined;
        return { type: 'tool-input-delta', toolCallId: event.id, inputTextDelta: event.arguments };
      case 'tool-call':
        return this.#head && this.#complete({ input: JSON.parse(event.arguments) });
      case 'tool-result':
        return this.#complete({ output: event.output });
      case 'file':
        return this.#complete({ url: event.url });
      case 'data':
        return this.#complete({ data: event.value });
      default:
        return undefined;
    }
  }

  #complete(bulk: JsonObject): UiChunk | undefined {
    const head = this.#head;
    this.#head = undefined;
    return head && { ...head, ...bulk };
  }
}

/** The field that holds the text, for each kind of chunk that adds to a part. */
const DELTA_FIELDS: ReadonlyMap<string, string> = new Map([
  ['text-delta', 'delta'],
  ['reasoning-delta', 'delta'],
  ['tool-input-delta', 'inputTextDelta'],
]);

/** Keeps an agent's chunks for its session's history, which outlasts the log. The pieces of a part are joined. */
export class UiTranscript {
  readonly #restorer = new ChunkRestorer();
  readonly #chunks: Record<string, unknown>[] = [];
  /** The kept chunk that later ones of the same type and id go into. */
  readonly #growing = new Map<string, Record<string, unknown>>();

  add(event: StreamEvent): void {
    const chunk = this.#restorer.restore(event);
    if (chunk === undefined || (chunk.type.startsWith('data-') && chunk.transient)) return;
    const { type } = chunk;
    const id = chunk.toolCallId ?? chunk.id;
    const field = DELTA_FIELDS.get(type);
    const key = keyOf(type, id);
    const kept = this.#growing.get(key);
    if (kept && field) {
      kept[field] = asString(kept[field]) + asString(chunk[field]);
      kept.providerMetadata = chunk.providerMetadata ?? kept.providerMetadata;
    } else if (kept) {
      kept.data = chunk.data;
    } else {
      const copy = { ...chunk };
      this.#chunks.push(copy);
      if (field || (type.startsWith('data-') && id !== undefined)) this.#growing.set(key, copy);
      else if (type === 'reset-step') this.#growing.clear();
      else if (type.endsWith('-start')) this.#growing.delete(keyOf(type.replace(/start$/, 'delta'), id));
    }
  }

  /** Undefined for a run that is not an agent's. */
  build(): UiChunk[] | undefined {
    return this.#restorer.isAgent ? (this.#chunks as UiChunk[]) : undefined;
  }
}

function keyOf(type: string, id: unknown): string {
  return `${type.length} ${type} ${id}`;
}
