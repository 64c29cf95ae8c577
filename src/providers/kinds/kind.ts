import { asObject, asString, type JsonObject } from '../../core/json.ts';
import type { Message } from '../../core/messages.ts';
import type { User } from '../../core/user.ts';
import type { DialectName } from '../../decode/registry.ts';

/** A request in the form of OpenAI's Chat Completions, from which each kind makes its own. */
export interface ModelRequest {
  /** The upstream's name for the model. */
  model: string;
  stream: boolean;
  messages: Message[];
  /** A null takes out a field that the kind would add. */
  params: JsonObject;
  user: User;
}

/** A change to a request that an upstream has refused, for a rule that only some models of its kind have. */
export interface Remedy {
  /** The refusals that it answers, by their message. */
  complaint: RegExp;
  /** Undefined if it has nothing to change. */
  apply(request: ModelRequest): Partial<ModelRequest> | undefined;
}

/** How to ask one kind of upstream. */
export interface UpstreamKind {
  path(configured: string): string;
  headers(apiKey: string | undefined): Record<string, string>;
  body(request: ModelRequest): JsonObject;
  dialect(isBase64: boolean): DialectName;
  remedies: readonly Remedy[];
  /** Respells a call's id, where the kind refuses some. */
  callId?(id: string): string;
  /** A chat server of the user's own: its prompt and its text are passed on as they are, and it finishes by closing. */
  isPlain?: boolean;
}

export function bearer(apiKey: string | undefined): Record<string, string> {
  return apiKey ? { authorization: `Bearer ${apiKey}` } : {};
}

export function omit(fields: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));
}

export function withoutNulls(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

/** A remedy's `apply` that takes these fields out of the request. */
export function dropping(...names: string[]): Remedy['apply'] {
  return ({ params }) => (names.some((name) => name in params) ? { params: omit(params, names) } : undefined);
}

/** The name in a tool, a call or a `tool_choice`. */
export function toolNameOf(tool: unknown): string {
  const fields = asObject(tool);
  return asString(asObject(fields.function ?? fields.custom).name);
}
