import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import {
  hasTooManyParts,
  isObject,
  isTooDeep,
  type JsonObject,
  MAX_NESTING,
  parseJson,
  TOO_MANY_PARTS,
} from '../core/json.ts';
import { firstIssue } from '../core/validation.ts';
import { HttpError } from './http-error.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** A framework that the relay is mounted in may have parsed the body already. */
type ParsedRequest = IncomingMessage & { body?: unknown };

/** The body as a JSON object, whatever its content type says: `curl -d` calls everything a form. */
export async function readJson(request: ParsedRequest, limit: number): Promise<JsonObject> {
  return request.readableEnded ? checked(request.body) : parsed(await readText(request, limit));
}

export async function readJsonOrForm(request: ParsedRequest, limit: number): Promise<JsonObject> {
  const { 'content-type': type = '' } = request.headers;
  if (request.readableEnded || !type.includes('form')) return readJson(request, limit);
  const text = await readText(request, limit);
  if (text.trimStart().startsWith('{')) return parsed(text);
  try {
    const fields = Object.fromEntries(await new Response(text, { headers: { 'content-type': type } }).formData());
    // Unlike the form's parser, this throws on escapes that are not UTF-8.
    if (type.includes('urlencoded')) decodeURIComponent(text.replace(/%(?![\da-f]{2})/gi, '%25'));
    return fields;
  } catch {
    throw badBody('must be a JSON object, or a form in UTF-8');
  }
}

function parsed(text: string): JsonObject {
  const body = parseJson(text);
  if (body === undefined && hasTooManyParts(text))
    throw new HttpError(413, 'too_large', `The body holds ${TOO_MANY_PARTS}`);
  return checked(body);
}

function checked(body: unknown): JsonObject {
  if (!isObject(body)) throw badBody('must be a JSON object');
  if (isTooDeep(body)) throw badBody(`must not nest deeper than ${MAX_NESTING} levels`);
  return body;
}

function badBody(complaint: string): HttpError {
  return new HttpError(400, 'bad_request', `The body ${complaint}`);
}

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const { field, message } = firstIssue(result.error.issues);
  throw new HttpError(400, 'bad_request', message, { field });
}

async function readText(request: IncomingMessage, limit: number): Promise<string> {
  const tooLarge = (): HttpError =>
    new HttpError(413, 'too_large', `The body is larger than the limit of ${limit} bytes`);
  if (Number(request.headers['content-length']) > limit) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // Destroying the request would take the socket with it, and the refusal would never arrive.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > limit) throw tooLarge();
      chunks.push(chunk);
    }
    return utf8.decode(Buffer.concat(chunks));
  } catch (error) {
    throw error instanceof HttpError ? error : badBody('must be whole, uncompressed UTF-8');
  }
}
