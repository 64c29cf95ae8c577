import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { isObject, isTooDeep, type JsonObject, MAX_NESTING, parseJson } from '../dialects/engine/json.ts';
import { HttpError } from './http-error.ts';
import { firstIssue } from './validation.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The body as a JSON object, whatever its content type says: `curl -d` calls everything a form. */
export async function readJson(request: IncomingMessage & { body?: unknown }, limit: number): Promise<JsonObject> {
  // A framework that the relay is mounted in may have parsed it already.
  const body = request.readableEnded ? request.body : parseJson(await readText(request, limit));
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
