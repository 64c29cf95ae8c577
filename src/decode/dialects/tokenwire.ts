import { bareEvent, faultOf } from '../../core/event-fields.ts';
import type { AnswerEvent, FinishReason } from '../../core/events.ts';
import { asNumber, asObject, asString, isTooDeep, type JsonObject, MAX_NESTING } from '../../core/json.ts';
import { ERROR_CODES, type Failure } from '../../core/stream-error.ts';
import type { Dialect } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';

/** The relay's own format: each payload is one event, as `serialiseEvent` wrote it. */
export const tokenwire: Dialect<'tokenwire'> = {
  name: 'tokenwire',
  holes: { text: true },
  recognises(payload) {
    switch (payload.type) {
      case 'text':
      case 'reasoning':
      case 'refusal':
      case 'replace':
        return typeof payload.text === 'string';
      case 'tool-delta':
      case 'tool-call':
        return typeof payload.arguments === 'string';
      case 'start':
        return typeof payload.runId === 'string';
      case 'node':
        return typeof payload.state === 'string';
      case 'extra':
        return typeof payload.name === 'string';
      case 'step':
      case 'tool-result':
      case 'approval':
      case 'source':
      case 'file':
      case 'data':
      case 'reset':
        return faultOf(payload) === undefined;
      case 'finish':
      case 'error':
        return payload.rawFinishReason !== undefined;
      default:
        return false;
    }
  },
  open: (out) => ({ read: (payload) => readEvent(out, payload) }),
};

function readEvent(out: Emitter, payload: JsonObject): void {
  const { type } = payload;
  switch (type) {
    case 'text':
    case 'reasoning':
    case 'refusal': {
      const text = asString(payload.text);
      const named = typeof payload.part === 'string' ? { type, text, part: payload.part } : { type, text };
      out.emit(payload.node === undefined ? named : { ...named, ...nodeOf(payload) });
      break;
    }
    case 'tool-delta':
      out.emit({ type, index: asNumber(payload.index) ?? 0, ...callOf(payload) });
      break;
    case 'tool-call':
      out.emit({ type, ...callOf(payload) });
      break;
    case 'start': {
      const { runId, sessionId, model } = payload;
      out.emit({ type, runId: asString(runId), sessionId: asString(sessionId), model: asString(model) });
      break;
    }
    case 'node':
      out.emit({ type, state: payload.state === 'start' ? 'start' : 'complete', ...nodeOf(payload) });
      break;
    case 'replace':
      out.emit({ type, text: asString(payload.text) });
      break;
    case 'step':
    case 'tool-result':
    case 'approval':
    case 'source':
    case 'file':
    case 'data':
    case 'reset':
      readWhole(out, payload);
      break;
    case 'extra':
      out.extra(asString(payload.name), payload.value);
      break;
    case 'finish':
      readEnding(out, payload);
      out.finish();
      break;
    case 'error':
      readEnding(out, payload);
      readFailure(out, asObject(payload.error));
      break;
    default:
      out.unknown(asString(type), payload);
  }
}

function readWhole(out: Emitter, payload: JsonObject): void {
  const fault = faultOf(payload);
  if (fault !== undefined) out.fail({ code: 'malformed', message: `The stream has an event ${fault}` });
  else if (isTooDeep(payload.value) || isTooDeep(payload.output))
    out.fail({ code: 'too_large', message: `A payload nests deeper than the limit of ${MAX_NESTING} levels` });
  else out.emit(bareEvent(payload as unknown as AnswerEvent));
}

function nodeOf(payload: JsonObject): { node: string; task: number } {
  return { node: asString(payload.node), task: asNumber(payload.task) ?? -1 };
}

function callOf(payload: JsonObject): { id: string; name: string; arguments: string } {
  return { id: asString(payload.id), name: asString(payload.name), arguments: asString(payload.arguments) };
}

function readEnding(out: Emitter, payload: JsonObject): void {
  const usage = asObject(payload.usage);
  out.usage(usage.inputTokens, usage.outputTokens, usage.cachedTokens, usage.reasoningTokens);
  out.finishReason(asString(payload.rawFinishReason) || null, (asString(payload.finishReason) || null) as FinishReason);
  out.sessionId = asString(payload.sessionId) || null;
}

function readFailure(out: Emitter, error: JsonObject): void {
  const code = ERROR_CODES.find((known) => known === error.code);
  // A code from a later release stays a `provider` error.
  if (code === undefined) return;
  const failure: Failure = {
    code,
    message: asString(error.message),
    status: asNumber(error.status),
    providerCode: asString(error.providerCode) || undefined,
    retryable: error.retryable === true,
    retryAfterMs: asNumber(error.retryAfterMs),
    requestId: asString(error.requestId) || undefined,
    node: asString(error.node) || undefined,
  };
  out.fail(failure);
}
