import { asArray, asNumber, asObject, asString, type JsonObject } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';

const EVENT = /^(?:message-(?:start|end)|(?:content|tool-call|tool-plan|citation)-(?:start|delta|end))$/;

/** Cohere's v2 Chat API. */
export const cohere: Dialect<'cohere'> = {
  name: 'cohere',
  holes: {
    delta: {
      message: {
        content: { text: true, thinking: true },
        tool_plan: true,
        tool_calls: { function: { arguments: true } },
      },
    },
  },
  recognises(payload, eventType): boolean {
    const type = asString(payload.type) || eventType;
    // The AI SDK's streams have events of the same names, with other fields.
    return (
      (EVENT.test(type) && asObject(payload.delta).message !== undefined) ||
      type === 'message-start' ||
      isWholeReply(payload)
    );
  },
  open: (out) => ({
    read(payload, eventType): void {
      const type = asString(payload.type) || eventType;
      const delta = asObject(payload.delta);
      if (type === 'message-end') {
        end(out, delta);
      } else if (EVENT.test(type)) {
        readMessage(out, asObject(delta.message), asNumber(payload.index) ?? 0, type === 'tool-call-start');
        out.extra('logprobs', payload.logprobs);
      } else if (isWholeReply(payload)) {
        readMessage(out, asObject(payload.message), 0, true);
        end(out, payload);
      } else {
        out.unknown(type, payload);
      }
    },
  }),
};

/** A stream has one object in each field where a whole reply has a list. */
function readMessage(out: Emitter, message: JsonObject, index: number, opensCalls: boolean): void {
  out.piece('reasoning', asString(message.tool_plan));
  for (const { thinking, text } of objectsIn(message.content)) {
    out.piece('reasoning', asString(thinking));
    out.text(asString(text));
  }
  for (const call of objectsIn(message.tool_calls)) {
    const { name, arguments: input } = asObject(call.function);
    const piece = out.stringify(input);
    if (opensCalls) out.tools.bind(out.tools.open(asString(call.id), asString(name), piece), index);
    else if (!out.toolPiece(index, piece)) out.fail({ code: 'malformed', message: 'Arguments came before their call' });
  }
  const citations = objectsIn(message.citations);
  out.extra('citations', citations);
  for (const { sources } of citations) out.cite(sources);
}

function end(out: Emitter, { usage, finish_reason: reason, error }: JsonObject): void {
  const { tokens, billed_units: billed, cached_tokens: cached } = asObject(usage);
  const counts = asObject(tokens ?? billed);
  out.usage(counts.input_tokens, counts.output_tokens, cached, counts.reasoning_tokens);
  out.extra('usage', usage);
  out.stopFor(asString(reason));
  if (asString(error) === '') out.finish();
  else out.fail({ ...out.doom, code: 'provider', message: asString(error) });
}

function objectsIn(value: unknown): JsonObject[] {
  return (value && !Array.isArray(value) ? [value] : asArray(value)).map(asObject);
}

function isWholeReply(payload: JsonObject): boolean {
  return typeof payload.finish_reason === 'string' && asObject(payload.message).role === 'assistant';
}
