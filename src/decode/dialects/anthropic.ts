import { asArray, asNumber, asObject, asString, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { isEmptyObject } from '../repeated-arguments.ts';
import type { OpenCall } from '../tool-calls.ts';

/** The Anthropic Messages API, also as Vertex AI and gateways serve it. */
export const anthropic: Dialect<'anthropic'> = {
  name: 'anthropic',
  holes: { delta: { text: true, thinking: true, partial_json: true } },
  recognises: (payload, eventType) =>
    /^(?:message_(?:start|delta|stop)|content_block_(?:start|delta|stop))$/.test(asString(payload.type) || eventType) ||
    isWholeMessage(payload),
  open: (out) => new MessagesReader(out),
};

interface ToolBlock {
  call: OpenCall;
  /** The input in the block's start, which counts only if no pieces follow. */
  input: string;
}

class MessagesReader implements DialectReader {
  readonly #out: Emitter;
  readonly #toolBlocks = new Map<number, ToolBlock>();
  #hasStopReason = false;
  #hasServerBlocks = false;
  #messageId: unknown = undefined;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject, eventType: string): void {
    const type = asString(payload.type) || eventType;
    switch (type) {
      case 'content_block_delta':
        this.#delta(asObject(payload.delta), payload);
        break;
      case 'content_block_start':
        this.#startBlock(asObject(payload.content_block), indexOf(payload));
        break;
      case 'content_block_stop':
        if (this.#isWhole(indexOf(payload))) this.#stopBlock(indexOf(payload));
        break;
      case 'message_start':
        this.#message(asObject(payload.message));
        break;
      case 'message_delta':
        this.#status(asString(asObject(payload.delta).stop_reason), asObject(payload.usage));
        break;
      case 'message_stop':
        this.#stop();
        break;
      default:
        if (isWholeMessage(payload)) {
          this.#message(payload);
          this.#stop();
        } else {
          this.#out.unknown(type, payload);
        }
    }
  }

  /** Some gateways leave out `message_stop`. */
  isComplete(): boolean {
    return this.#hasStopReason;
  }

  /** A start may already hold whole blocks, as after a programmatic tool call. */
  #message(message: JsonObject): void {
    // A gateway that retries in mid-stream splices a second answer onto the first.
    if (this.#out.pieces > 0 && this.#messageId !== undefined && message.id !== this.#messageId) {
      this.#out.fail({ code: 'truncated', message: 'A second message began before the first had ended' });
    }
    this.#messageId = message.id;
    for (const block of asArray(message.content)) {
      this.#startBlock(asObject(block), -1);
      this.#stopBlock(-1);
    }
    this.#status(asString(message.stop_reason), asObject(message.usage));
  }

  #status(reason: string, usage: JsonObject): void {
    const out = this.#out;
    out.usage(
      usage.input_tokens,
      usage.output_tokens,
      usage.cache_read_input_tokens,
      asObject(usage.output_tokens_details).thinking_tokens,
    );
    if (usage.cache_read_input_tokens || usage.cache_creation_input_tokens) out.extra('usage', usage);
    if (reason === '') return;
    out.stopFor(reason);
    this.#hasStopReason = true;
    this.#settleOpenBlocks();
  }

  #stop(): void {
    this.#settleOpenBlocks();
    this.#out.finish();
  }

  #startBlock(block: JsonObject, index: number): void {
    const out = this.#out;
    if (block.type === 'text') {
      out.text(asString(block.text));
      out.extra('citations', block.citations);
      out.cite(block.citations);
    } else if (block.type === 'thinking') {
      out.piece('reasoning', asString(block.thinking));
      out.extra('signature', block.signature);
    } else if (block.type === 'tool_use') {
      this.#stopBlock(index);
      const call = out.tools.open(asString(block.id), asString(block.name), '');
      out.tools.bind(call, index);
      this.#toolBlocks.set(index, { call, input: out.stringify(block.input) });
    } else {
      this.#hasServerBlocks = true;
      out.extra('content_block', block);
    }
  }

  #delta(delta: JsonObject, payload: JsonObject): void {
    const out = this.#out;
    switch (delta.type) {
      case 'text_delta':
        out.text(asString(delta.text));
        return;
      case 'thinking_delta':
        out.piece('reasoning', asString(delta.thinking));
        return;
      case 'signature_delta':
        out.extra('signature', delta.signature);
        return;
      case 'citations_delta':
        out.extra('citations', [delta.citation]);
        out.cite([delta.citation]);
        return;
    }
    if (delta.type === 'input_json_delta') {
      if (out.toolPiece(indexOf(payload), asString(delta.partial_json))) return;
      // The input of a tool that the provider runs itself is an extra. Any other belongs to a call that would be lost.
      if (!this.#hasServerBlocks && delta.partial_json) {
        out.fail({ code: 'malformed', message: "A tool's input came for a block that is not a tool call" });
      }
    }
    out.extra('content_block_delta', payload);
  }

  /** Some gateways stop a tool's block before its input has come. Such a call stays open until the message ends. */
  #isWhole(index: number): boolean {
    const tool = this.#toolBlocks.get(index);
    if (tool === undefined) return false;
    if (tool.call.hasArguments) return tool.call.held === undefined && this.#out.tools.hasWholeArguments(tool.call);
    return tool.input !== '' && !isEmptyObject(tool.input);
  }

  #stopBlock(index: number): void {
    const tool = this.#toolBlocks.get(index);
    if (tool === undefined) return;
    this.#toolBlocks.delete(index);
    if (!tool.call.hasArguments) this.#out.tools.append(tool.call, tool.input);
    this.#out.tools.complete(tool.call);
  }

  /** Gives calls without pieces the input from their start. Only `finish` completes them, so a failure offers none. */
  #settleOpenBlocks(): void {
    for (const { call, input } of this.#toolBlocks.values())
      if (!call.hasArguments) this.#out.tools.append(call, input);
    this.#toolBlocks.clear();
  }
}

function indexOf(payload: JsonObject): number {
  return asNumber(payload.index) ?? 0;
}

function isWholeMessage(payload: JsonObject): boolean {
  return payload.type === 'message' && Array.isArray(payload.content);
}
