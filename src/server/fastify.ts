import type { IncomingMessage, OutgoingHttpHeader, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { NodeTransport } from './node-transport.ts';
import type { Caller } from './transport.ts';

/** Node's request, or Fastify's, which wraps it. */
export type NodeRequest = IncomingMessage | { raw: IncomingMessage; body?: unknown };
export type NodeResponse = ServerResponse | FastifyReply;

interface FastifyReply {
  raw: ServerResponse;
  hijack(): unknown;
  getHeaders(): Record<string, OutgoingHttpHeader | undefined>;
}

export function transportOf(request: NodeRequest, response: NodeResponse, caller: Caller | undefined): NodeTransport {
  const raw = request instanceof Readable ? request : Object.assign(request.raw, { body: request.body });
  return new NodeTransport(raw, 'hijack' in response ? takeOver(response) : response, caller);
}

/** Fastify sends nothing after this, so the headers that its plugins have set are passed on by hand. */
function takeOver(reply: FastifyReply): ServerResponse {
  reply.hijack();
  for (const [name, value] of Object.entries(reply.getHeaders()))
    if (value !== undefined) reply.raw.setHeader(name, value);
  return reply.raw;
}
