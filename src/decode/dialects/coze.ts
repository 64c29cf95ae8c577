import { asArray, asObject, asString, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { describeError } from '../provider-error.ts';
import { readUsage } from '../usage.ts';

/** Coze's v3 Chat API, and its chat flows. */
export const coze: Dialect<'coze'> = {
  name: 'coze',
  holes: {
    id: true,
    conversation_id: true,
    bot_id: true,
    chat_id: true,
    section_id: true,
    created_at: true,
    updated_at: true,
    time_cost: true,
    content: true,
    reasoning_content: true,
  },
  recognises: (_, eventType) => /^conversation\.(?:chat|message|audio)\./.test(eventType),
  open: (out) => new CozeReader(out),
};

class CozeReader implements DialectReader {
  readonly #out: Emitter;
  /** How much had been written when the last answer message was completed. A chat may have several. */
  #lengthBefore = 0;
  #piecesBefore = 0;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject, eventType: string): void {
    const out = this.#out;
    switch (eventType) {
      case 'conversation.message.delta':
        if (isAnswerText(payload)) this.#write(payload.reasoning_content, payload.content);
        else out.extra(eventType, payload);
        break;
      case 'conversation.message.completed':
        if (isAnswerText(payload)) this.#completeMessage(payload);
        else out.extra(asString(payload.type) || eventType, payload);
        break;
      case 'conversation.chat.requires_action':
        this.#calls(asObject(asObject(payload.required_action).submit_tool_outputs));
        out.stopFor('requires_action');
        out.extra(eventType, payload);
        this.#end(payload);
        break;
      case 'conversation.chat.completed':
        this.#end(payload);
        break;
      case 'conversation.chat.failed':
      case 'conversation.chat.canceled':
        out.fail(describeError(payload.last_error, `The chat ended with the event "${eventType}"`));
        break;
      case 'conversation.chat.created':
      case 'conversation.chat.in_progress':
        out.sessionId = asString(payload.conversation_id) || null;
        break;
      default:
        out.unknown(eventType, payload);
    }
  }

  #write(reasoning: unknown, text: unknown): void {
    this.#out.piece('reasoning', asString(reasoning));
    this.#out.text(asString(text));
  }

  /** A completed message repeats its deltas, so only what they lacked is new. */
  #completeMessage({ reasoning_content: reasoning, content }: JsonObject): void {
    const out = this.#out;
    const streamed = out.textLength - this.#lengthBefore;
    const hadDeltas = streamed > 0 || out.pieces > this.#piecesBefore;
    this.#write(hadDeltas ? '' : reasoning, asString(content).slice(streamed));
    this.#lengthBefore = out.textLength;
    this.#piecesBefore = out.pieces;
  }

  #calls({ tool_calls: calls }: JsonObject): void {
    for (const call of asArray(calls).map(asObject)) {
      const { name, arguments: input } = asObject(call.function);
      this.#out.tools.open(asString(call.id), asString(name), this.#out.stringify(input));
    }
  }

  #end(chat: JsonObject): void {
    const usage = asObject(chat.usage);
    readUsage(this.#out, usage);
    this.#out.usage(usage.input_count, usage.output_count);
    this.#out.finish();
  }
}

/** Other messages are suggested questions, the bot's own tool calls, cards and audio. */
function isAnswerText(message: JsonObject): boolean {
  return message.type === 'answer' && (message.content_type || 'text') === 'text';
}
