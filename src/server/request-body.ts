import { parseExactJson } from '../core/exact-json.ts';
import { isObject, isTooDeep, type JsonObject } from '../core/json.ts';
import { RequestError } from '../doors/request-error.ts';
import type { Claim } from './budget.ts';
import { checkJsonLimits, tooDeep } from './json-limits.ts';
import type { Transport } from './transport.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });
const MAX_FORM_FIELDS = 100;

export function overBudget(): RequestError {
  const message = 'Too much data is on its way to or from the relay. Try again shortly.';
  return new RequestError(429, 'too_much_data', message);
}

/** Gathers a body within its limit and its budget. A length that is declared is refused before any byte is read. */
export async function receive(
  chunks: AsyncIterable<Uint8Array>,
  { headers }: Transport,
  limit: number,
  claim: Claim,
): Promise<Buffer> {
  const declared = Number(headers['content-length']) || 0;
  admit(declared, limit, claim);
  // One buffer, since a sender who drips single bytes would make a list of chunks a hundred times their size.
  let body = Buffer.allocUnsafe(declared);
  let size = 0;
  try {
    for await (const chunk of chunks) {
      admit(Math.max(size + chunk.length, declared), limit, claim);
      if (size + chunk.length > body.length) body = Buffer.concat([body], Math.min(2 * (size + chunk.length), limit));
      body.set(chunk, size);
      size += chunk.length;
    }
  } catch (error) {
    throw error instanceof RequestError ? error : badBody('must be whole');
  }
  // Closing the connection would no longer free anything.
  claim.evict = undefined;
  return body.subarray(0, size);
}

/** Takes over a body that a framework has read, within the same limit and budget as any other. */
export function adopt(parsed: unknown, { headers }: Transport, limit: number, claim: Claim): Buffer | JsonObject {
  if (parsed === undefined) {
    const advice = 'Hand the relay a request that is unread, or in Fastify its own request and reply, not their raw';
    throw new RequestError(500, 'internal', `The application has read the body and kept it from the relay. ${advice}.`);
  }
  const isRaw = typeof parsed === 'string' || parsed instanceof Uint8Array;
  const bytes = isRaw ? Buffer.from(parsed) : undefined;
  admit(bytes?.length ?? (Number(headers['content-length']) || 0), limit, claim);
  claim.evict = undefined;
  return bytes ?? checkParsed(parsed);
}

function admit(size: number, limit: number, claim: Claim): void {
  if (size > limit) throw new RequestError(413, 'too_large', `The body is larger than the limit of ${limit} bytes`);
  if (!claim.resize(size)) throw overBudget();
}

/** The body as a JSON object, whatever its content type says: `curl -d` calls everything a form. */
export function parseJsonBody(bytes: Buffer, parse: (text: string) => unknown = parseExactJson): JsonObject {
  checkJsonLimits(bytes);
  return objectOf(parse(textOf(bytes)));
}

export async function parseJsonOrForm(bytes: Buffer, contentType = ''): Promise<JsonObject> {
  if (!contentType.includes('form')) return parseJsonBody(bytes);
  const text = textOf(bytes);
  if (text.trimStart().startsWith('{')) return parseJsonBody(bytes);
  const isEncoded = contentType.includes('urlencoded');
  if (text.split(isEncoded ? '&' : /^content-disposition:/im, MAX_FORM_FIELDS + 2).length > MAX_FORM_FIELDS + 1) {
    throw new RequestError(413, 'too_large', `The form holds more than the limit of ${MAX_FORM_FIELDS} fields`);
  }
  try {
    if (isEncoded) return parseEncodedForm(text);
    return Object.fromEntries(await new Response(text, { headers: { 'content-type': contentType } }).formData());
  } catch {
    throw badBody('must be a JSON object, or a form in UTF-8');
  }
}

/** For a body that came as a value. */
export function checkParsed(body: unknown): JsonObject {
  if (isTooDeep(body)) throw tooDeep();
  return objectOf(body);
}

function parseEncodedForm(text: string): JsonObject {
  // Unlike the form's parser, this throws on escapes that are not UTF-8.
  decodeURIComponent(text.replace(/%(?![\da-f]{2})/gi, '%25'));
  return Object.fromEntries(new URLSearchParams(text));
}

function textOf(bytes: Buffer): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw badBody('must be uncompressed UTF-8');
  }
}

function objectOf(body: unknown): JsonObject {
  if (!isObject(body)) throw badBody('must be a JSON object');
  return body;
}

function badBody(complaint: string): RequestError {
  return new RequestError(400, 'bad_request', `The body ${complaint}`);
}
