import type { TextKind } from '../../core/events.ts';
import { asArray, asNumber, asObject, asString, isPresent, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { normaliseFinishReason } from '../finish-reason.ts';
import { describeError } from '../provider-error.ts';
import type { ReasoningSource } from '../reasoning-once.ts';
import type { CallKey, OpenCall } from '../tool-calls.ts';
import { readUsage } from '../usage.ts';

/** The OpenAI Responses API. */
export const openaiResponses: Dialect<'openai-responses'> = {
  name: 'openai-responses',
  holes: { delta: true, item_id: true, sequence_number: true, obfuscation: true },
  recognises: (payload, eventType) =>
    payload.object === 'response' || (asString(payload.type) || eventType).startsWith('response.'),
  open: (out) => new ResponsesReader(out),
};

/** These only announce or repeat what other events carry. */
const REDUNDANT =
  /^(?:response\.(?:created|queued|in_progress|(?:content_part|reasoning_part|reasoning_summary_part)\.(?:added|done)|(?:output_text|custom_tool_call_input|refusal|reasoning|reasoning_text|reasoning_summary_text)\.done))$/;

const LATEST = -1;

/** Commentary is what the model says between its tool calls, before its final answer. It is passed on as reasoning. */
type Channel = TextKind | 'commentary';

class ResponsesReader implements DialectReader {
  readonly #out: Emitter;
  /** A finished item counts only where its kind came in no deltas, and the last snapshot only where no item did. */
  readonly #streamed = new Set<Channel>();
  readonly #finished = new Set<Channel>();
  /** The output indexes of the open messages that are commentary, and `LATEST` if the newest message is. */
  readonly #commentary = new Set<CallKey>();

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject, eventType: string): void {
    const out = this.#out;
    const type = asString(payload.type) || eventType;
    switch (type) {
      case 'response.output_text.delta':
        this.#delta(this.#commentary.has(asNumber(payload.output_index) ?? LATEST) ? 'commentary' : 'text', payload);
        out.extra('logprobs', payload.logprobs);
        break;
      case 'response.reasoning_summary_text.delta':
        this.#delta('reasoning', payload, 'summary');
        break;
      case 'response.reasoning_text.delta':
      case 'response.reasoning.delta':
        this.#delta('reasoning', payload);
        break;
      case 'response.refusal.delta':
        this.#delta('refusal', payload);
        break;
      case 'response.custom_tool_call_input.delta':
        if (!out.toolPiece(keyOf(payload), asString(payload.delta))) out.unknown(type, payload);
        break;
      case 'response.function_call_arguments.delta':
        if (!out.toolPiece(keyOf(payload), asString(payload.delta))) {
          out.tools.append(this.#callOf(payload), asString(payload.delta));
        }
        break;
      case 'response.function_call_arguments.done':
        out.tools.restate(this.#callOf(payload), asString(payload.arguments));
        break;
      case 'response.output_text.annotation.added':
        out.unknown(type, payload);
        out.cite([payload.annotation]);
        break;
      case 'response.output_item.added':
        this.#openItem(asObject(payload.item), asNumber(payload.output_index));
        break;
      case 'response.output_item.done':
        this.#item(asObject(payload.item), asNumber(payload.output_index));
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
      case 'response.cancelled':
      case 'response.done':
        this.#end(asObject(payload.response), type.slice('response.'.length));
        break;
      case 'error':
        out.finishReason('failed');
        break;
      default:
        if (payload.object === 'response') this.#end(payload, 'completed');
        else if (!REDUNDANT.test(type)) out.unknown(type, payload);
    }
  }

  needsEveryPayload(): boolean {
    return this.#commentary.size > 0;
  }

  #delta(channel: Channel, payload: JsonObject, source?: ReasoningSource): void {
    const text = asString(payload.delta);
    if (text === '') return;
    this.#streamed.add(channel);
    this.#write(channel, text, source);
  }

  #write(channel: Channel, text: string, source?: ReasoningSource): void {
    if (channel === 'text') this.#out.text(text);
    else if (channel === 'commentary') this.#out.piece('reasoning', text, 'commentary');
    else this.#out.piece(channel, text, source);
  }

  #openItem(item: JsonObject, index: number | undefined): void {
    if (isCall(item)) this.#openCall(item, index);
    else if (item.type === 'message') this.#markCommentary(index, channelOf(item) === 'commentary');
  }

  #markCommentary(index: number | undefined, isCommentary: boolean): void {
    for (const key of [index ?? LATEST, LATEST]) {
      if (isCommentary) this.#commentary.add(key);
      else this.#commentary.delete(key);
    }
  }

  #callOf(payload: JsonObject): OpenCall {
    const { tools } = this.#out;
    const key = keyOf(payload);
    const call = tools.find(key) ?? tools.find(asString(payload.item_id)) ?? this.#openCall({ name: payload.name });
    tools.bind(call, key);
    return call;
  }

  #openCall(item: JsonObject, index?: number): OpenCall {
    const call = this.#out.tools.open(
      asString(item.call_id),
      asString(item.name),
      '',
      item.type !== 'custom_tool_call',
    );
    this.#out.tools.bind(call, asString(item.id), call.id, index, LATEST);
    return call;
  }

  #item(item: JsonObject, index: number | undefined): void {
    if (isCall(item)) {
      this.#finishCall(item, index);
      return;
    }
    if (item.type !== 'message' && item.type !== 'reasoning') {
      this.#out.extra('item', item);
      return;
    }
    const own = channelOf(item);
    this.#finished.add(own);
    if (item.type === 'message') this.#markCommentary(index, false);
    // A server that names the phase only here has already streamed the commentary as text.
    const isStreamed = (channel: Channel): boolean =>
      this.#streamed.has(channel) || (channel === 'commentary' && this.#streamed.has('text'));
    for (const [source, parts] of [
      ['summary', item.summary],
      ['field', item.content],
    ] as const) {
      for (const part of asArray(parts).map(asObject)) {
        const channel = part.type === 'refusal' ? 'refusal' : own;
        if (!isStreamed(channel)) this.#write(channel, asString(part.text ?? part.refusal), source);
        this.#out.cite(part.annotations);
      }
    }
    // A caller sends these back in its next request.
    if (item.encrypted_content || own === 'commentary') this.#out.extra('item', item);
  }

  #finishCall(item: JsonObject, index: number | undefined): void {
    const { tools } = this.#out;
    const byIndex = tools.find(index);
    const call =
      tools.find(asString(item.call_id)) ??
      tools.find(asString(item.id)) ??
      (byIndex?.isComplete === false ? byIndex : this.#openCall(item, index));
    call.id ||= asString(item.call_id) || asString(item.id);
    call.name ||= asString(item.name);
    tools.restate(call, this.#out.stringify(item.arguments ?? item.input));
    tools.complete(call);
  }

  #end(response: JsonObject, ending: string): void {
    const out = this.#out;
    const status = asString(response.status) || ending;
    const finished = new Set(this.#finished);
    const hasCalls = out.tools.count > 0;
    for (const [index, item] of asArray(response.output).map(asObject).entries()) {
      const isNew = isCall(item)
        ? !hasCalls || out.tools.find(asString(item.call_id))?.isComplete === false
        : (item.type === 'message' || item.type === 'reasoning') && !finished.has(channelOf(item));
      if (isNew) this.#item(item, index);
    }

    readUsage(out, asObject(response.usage));
    const reason = asString(asObject(response.incomplete_details).reason) || status;
    const hasEnded = ending !== 'failed' && /^(?:completed|incomplete|done)$/.test(status);
    let meaning = normaliseFinishReason(reason);
    if (status === 'incomplete' && meaning === 'other') meaning = 'error';
    if (hasEnded) out.stopFor(reason, meaning);
    out.finishReason(status, meaning);
    out.extra('moderation', response.moderation);
    if (hasEnded && !isPresent(response.error)) out.finish();
    else out.fail(describeError({ error: response.error }, `The response ended with the status "${status}"`));
  }
}

/** Copilot changes the item's id in every event, and llama.cpp sends no index. */
function keyOf(payload: JsonObject): CallKey {
  return asNumber(payload.output_index) ?? (asString(payload.item_id) || LATEST);
}

function channelOf(item: JsonObject): Channel {
  if (item.type === 'reasoning') return 'reasoning';
  return item.phase === 'commentary' ? 'commentary' : 'text';
}

function isCall(item: JsonObject): boolean {
  // xAI reports the searches that it runs itself as custom calls.
  return (
    item.type === 'function_call' || (item.type === 'custom_tool_call' && !asString(item.call_id).startsWith('xs_'))
  );
}
