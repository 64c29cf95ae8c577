import { asArray, asObject, isPresent, isTooDeep, parseJson } from '../../core/json.ts';
import type { Message } from '../../core/messages.ts';
import { reasoningDetailOf } from '../../providers/kinds/openai-responses.ts';
import type { Thoughts } from '../../providers/thoughts.ts';
import type { Item } from './items.ts';

// A reasoning model wants its signed reasoning back with the results of its calls. Clients return a reasoning item's
// `encrypted_content` unread, so the signatures of every provider travel in it.

const PREFIX = 'tokenwire.1.';

/** Undefined if the model signed nothing. */
export function packSignatures(thoughts: Thoughts, callIds: string[]): string | undefined {
  const signed = thoughts.addTo({ role: 'assistant', tool_calls: callIds.map((id) => ({ id })) });
  const { thinking_blocks, reasoning_details } = asObject(signed);
  const calls = asArray(signed.tool_calls).filter((call) => asObject(call).extra_content);
  const packed = { thinking_blocks, reasoning_details, calls };
  if (!Object.values(packed).some(isPresent)) return undefined;
  return PREFIX + Buffer.from(JSON.stringify(packed)).toString('base64url');
}

/** Gives an assistant's message the signatures that these reasoning items hold. */
export function withSignaturesOf(items: Extract<Item, { type: 'reasoning' }>[], message: Message): Message {
  const unpacked = items.map((item) => {
    const content = item.encrypted_content ?? '';
    // A conversation that began at OpenAI holds OpenAI's own.
    if (!content.startsWith(PREFIX)) return asObject({ reasoning_details: [reasoningDetailOf(item) ?? []].flat() });
    const packed = parseJson(Buffer.from(content.slice(PREFIX.length), 'base64url').toString());
    return asObject(isTooDeep(packed) ? undefined : packed);
  });
  const all = (field: string): unknown[] => unpacked.flatMap((packed) => asArray(packed[field]));
  const [blocks, details] = [all('thinking_blocks'), all('reasoning_details')];
  const byCall = new Map(
    all('calls')
      .map(asObject)
      .map(({ id, extra_content }) => [id, { extra_content }]),
  );
  return {
    ...message,
    ...(blocks.length > 0 && { thinking_blocks: blocks }),
    ...(details.length > 0 && { reasoning_details: details }),
    tool_calls: message.tool_calls?.map((call) => ({ ...call, ...byCall.get(call.id) })),
  };
}
