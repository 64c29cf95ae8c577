import type { SourceEvent, ToolCall, ToolResultEvent } from '../../core/events.ts';
import type { JsonObject } from '../../core/json.ts';
import { TextBuffer } from '../../core/text-buffer.ts';
import { asText } from './messages.ts';

/** Sends one event of a response's stream. It must serialise the fields at once. */
export type Send = (type: string, fields: object) => void;

export interface Place {
  id: string;
  index: number;
  send: Send;
}

/** One item of a response's output, and the events that build it up. */
export abstract class ItemWriter {
  status: 'in_progress' | 'completed' | 'incomplete' = 'in_progress';
  readonly #place: Place;

  constructor(place: Place) {
    this.#place = place;
  }

  open(): this {
    this.#place.send('response.output_item.added', { output_index: this.#place.index, item: this });
    return this;
  }

  close(status: ItemWriter['status'] = 'completed'): void {
    if (this.status !== 'in_progress') return;
    this.closeContent();
    this.status = status;
    this.#place.send('response.output_item.done', { output_index: this.#place.index, item: this });
  }

  toJSON(): JsonObject {
    return { id: this.#place.id, status: this.status, ...this.fields() };
  }

  protected send(type: string, fields: object): void {
    const { id, index, send } = this.#place;
    send(type, { item_id: id, output_index: index, ...fields });
  }

  protected closeContent(): void {}

  protected abstract fields(): JsonObject;
}

type MessageKind = 'text' | 'refusal';

/** It has at most one text and one refusal. */
export class MessageWriter extends ItemWriter {
  readonly #contents = new Map<MessageKind, { content_index: number; text: TextBuffer }>();
  readonly #annotations: JsonObject[] = [];

  write(kind: MessageKind, delta: string): void {
    const { content_index, text } = this.#content(kind);
    text.add(delta);
    if (kind === 'text') this.send('response.output_text.delta', { content_index, delta, logprobs: [] });
    else this.send('response.refusal.delta', { content_index, delta });
  }

  /** A source does not say which words cite it, so its span is empty. */
  cite({ id, url, title, filename }: SourceEvent): void {
    const { content_index } = this.#content('text');
    const annotation = url
      ? { type: 'url_citation', url, title: title ?? url, start_index: 0, end_index: 0 }
      : { type: 'file_citation', file_id: id, filename: filename ?? title ?? id, index: 0 };
    const annotation_index = this.#annotations.push(annotation) - 1;
    this.send('response.output_text.annotation.added', { content_index, annotation_index, annotation });
  }

  protected override closeContent(): void {
    for (const [kind, { content_index, text }] of this.#contents) {
      if (kind === 'text') this.send('response.output_text.done', { content_index, text: String(text), logprobs: [] });
      else this.send('response.refusal.done', { content_index, refusal: String(text) });
      this.send('response.content_part.done', { content_index, part: this.#part(kind, String(text)) });
    }
  }

  protected fields(): JsonObject {
    const content = [...this.#contents].map(([kind, { text }]) => this.#part(kind, String(text)));
    return { type: 'message', role: 'assistant', content };
  }

  #content(kind: MessageKind): { content_index: number; text: TextBuffer } {
    return this.#contents.getOrInsertComputed(kind, () => {
      const content_index = this.#contents.size;
      this.send('response.content_part.added', { content_index, part: this.#part(kind, '') });
      return { content_index, text: new TextBuffer() };
    });
  }

  #part(kind: MessageKind, text: string): JsonObject {
    return kind === 'text'
      ? { type: 'output_text', text, annotations: this.#annotations, logprobs: [] }
      : { type: 'refusal', refusal: text };
  }
}

/** Reasoning goes in the summary, which is the one place where all clients look for it. */
export class ReasoningWriter extends ItemWriter {
  #text: TextBuffer | undefined = undefined;

  write(delta: string): void {
    if (this.#text === undefined) {
      this.#text = new TextBuffer();
      this.send('response.reasoning_summary_part.added', { summary_index: 0, part: this.#part() });
    }
    this.#text.add(delta);
    this.send('response.reasoning_summary_text.delta', { summary_index: 0, delta });
  }

  protected override closeContent(): void {
    this.send('response.reasoning_summary_text.done', { summary_index: 0, text: String(this.#text) });
    this.send('response.reasoning_summary_part.done', { summary_index: 0, part: this.#part() });
  }

  protected fields(): JsonObject {
    return { type: 'reasoning', summary: this.#text ? [this.#part()] : [] };
  }

  #part(): JsonObject {
    return { type: 'summary_text', text: String(this.#text) };
  }
}

/** A reasoning item that only carries signatures. */
export class SignatureWriter extends ItemWriter {
  readonly #packed: string;

  constructor(place: Place, packed: string) {
    super(place);
    this.#packed = packed;
  }

  protected fields(): JsonObject {
    return { type: 'reasoning', summary: [], encrypted_content: this.#packed };
  }
}

const CALL_NAMES = {
  function: { type: 'function_call', field: 'arguments', event: 'response.function_call_arguments' },
  custom: { type: 'custom_tool_call', field: 'input', event: 'response.custom_tool_call_input' },
} as const;

export type ToolType = keyof typeof CALL_NAMES;

/** A call that the client is to run. */
export class CallWriter extends ItemWriter {
  readonly #call: ToolCall;
  readonly #names: (typeof CALL_NAMES)[ToolType];
  #hasWritten = false;

  /** Its caller keeps `call` up to date. */
  constructor(place: Place, call: ToolCall, type: ToolType) {
    super(place);
    this.#call = call;
    this.#names = CALL_NAMES[type];
  }

  write(delta: string): void {
    this.#hasWritten = true;
    this.send(`${this.#names.event}.delta`, { delta });
  }

  protected override closeContent(): void {
    const { event, field } = this.#names;
    this.send(`${event}.done`, { name: this.#call.name, [field]: this.#call.arguments });
  }

  protected fields(): JsonObject {
    const { id, name, arguments: whole } = this.#call;
    return { type: this.#names.type, call_id: id, name, [this.#names.field]: this.#hasWritten ? whole : '' };
  }
}

/** A call that ran on the server. Of this API's items, only an MCP call has any name and its own result. */
export class ServerCallWriter extends ItemWriter {
  result: ToolResultEvent | undefined = undefined;
  readonly #call: ToolCall;

  constructor(place: Place, call: ToolCall) {
    super(place);
    this.#call = call;
  }

  protected fields(): JsonObject {
    const { name, arguments: given } = this.#call;
    const outcome = this.result && { [this.result.isError ? 'error' : 'output']: asText(this.result.output) };
    return { type: 'mcp_call', server_label: 'tokenwire', name, arguments: given, ...outcome };
  }
}
