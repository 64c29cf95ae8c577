import { asArray, asObject, asString, isObject } from '../../core/json.ts';
import type { Dialect } from '../dialect.ts';

/** Ollama's own NDJSON, from `/api/chat` and `/api/generate`. */
export const ollama: Dialect<'ollama'> = {
  name: 'ollama',
  holes: {
    model: true,
    created_at: true,
    response: true,
    thinking: true,
    message: { content: true, thinking: true },
  },
  recognises: (payload) =>
    typeof payload.done === 'boolean' && (isObject(payload.message) || typeof payload.response === 'string'),
  open: (out) => ({
    read(payload): void {
      const message = asObject(payload.message);
      out.piece('reasoning', asString(message.thinking ?? payload.thinking));
      out.text(asString(message.content ?? payload.response));
      for (const item of asArray(message.tool_calls)) {
        const { id, function: body } = asObject(item);
        const { name, arguments: input } = asObject(body);
        out.tools.complete(out.tools.open(asString(id), asString(name), out.stringify(input ?? {})));
      }
      out.extra('logprobs', payload.logprobs);
      if (payload.done !== true) return;
      out.usage(payload.prompt_eval_count, payload.eval_count, payload.prompt_eval_cached_count);
      out.stopFor(asString(payload.done_reason));
      out.finish();
    },
  }),
};
