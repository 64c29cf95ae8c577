import { asString, parseJson } from '../../core/json.ts';

/** How much of each end of a large message is searched for its id and its token. */
const PEEK_BYTES = 16 * 1024;
// Inside a JSON string these quotes would be escaped, so only a field can match.
const ID = /"id"\s*:\s*("(?:[^"\\]|\\.){0,256}"|[\d.-]{1,32})/;
const TOKEN = /"token"\s*:\s*("(?:[^"\\]|\\.)*")/;

/** Finds a large message's own `id` and `token` without parsing it. They must lie before or after its `data`. */
export function peek(message: Buffer): { id: unknown; token: string | undefined } {
  const [before] = message.toString('utf8', 0, PEEK_BYTES).split(/"data"\s*:/, 1);
  const tail = message.toString('utf8', message.length - PEEK_BYTES).trimEnd();
  // The last brace closes the message, and the one before it closes `data`.
  const outside = `${before}\n${tail.slice(tail.lastIndexOf('}', tail.length - 2) + 1)}`;
  const find = (field: RegExp): unknown => parseJson(field.exec(outside)?.[1] ?? '');
  return { id: find(ID), token: asString(find(TOKEN)) || undefined };
}
