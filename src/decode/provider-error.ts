import { LOGIN_CODES, QUOTA_CODE } from '../core/gateway-conventions.ts';
import { asArray, asObject, asString, asWord, isObject, isPresent, type JsonObject } from '../core/json.ts';
import type { Failure } from '../core/stream-error.ts';

const SUCCESS_CODES: ReadonlySet<string> = new Set(['200', '0']);
const TRANSIENT = /^(?:408|429|5\d\d)$|overloaded|rate_?limit|server_error|api_error|unavailable|timeout/i;
const MAX_MESSAGE_LENGTH = 4096;

/** The error that a payload reports, in any of the forms that providers use. */
export function findError(payload: JsonObject, eventType: string): Failure | undefined {
  if (eventType === 'error') return describeError(payload);
  for (const field in payload) {
    const value = payload[field];
    if (!signalsError(field, value, payload)) continue;
    return describeError(field === 'base_resp' || field === 'x_groq' ? value : payload);
  }
  return undefined;
}

function signalsError(field: string, value: unknown, payload: JsonObject): boolean {
  switch (field) {
    case 'type':
    case 'object':
      return value === 'error';
    case 'error':
      return isObject(value) ? reportsError(value) : isPresent(value);
    case 'message':
      return Boolean(value) && asString(payload.type).endsWith('_error');
    case 'base_resp':
      return isFailureCode(asWord(asObject(value).status_code));
    case 'x_groq':
      return Boolean(asObject(value).error);
    case 'success':
    case 'error_code':
    case 'errors':
    case 'detail':
    case 'code':
    case 'resCode':
      // A typed event may use these for something else, such as source code.
      return payload.type === undefined && isFailedReply(payload);
    default:
      return false;
  }
}

function isFailedReply(payload: JsonObject): boolean {
  if (payload.success === false || payload.error_code) return true;
  // FastAPI's errors have nothing but a `detail`.
  if (payload.choices === undefined && (isPresent(payload.errors) || isOnlyDetail(payload))) return true;
  const code = replyCode(payload);
  const overrulesChoices = LOGIN_CODES.has(code) || code === QUOTA_CODE;
  return overrulesChoices || (isFailureCode(code) && !isPresent(payload.choices));
}

/** Whether this is a `{code: 200, …}` or `{resCode: "0", …}` reply. */
export function isSuccessfulReply(payload: JsonObject): boolean {
  return SUCCESS_CODES.has(replyCode(payload));
}

/** Reads a value that is known to be an error. */
export function describeError(value: unknown, fallback = 'The provider reported an error'): Failure {
  const outer = asObject(value);
  const inner = asObject([outer.error, asArray(outer.errors)[0], outer.detail].find(isObject));
  const providerCode =
    replyCode(inner) || replyCode(outer) || asWord(outer.status_code ?? outer.error_code) || asString(inner.type);
  const said = asString(value) || messageIn(inner) || messageIn(outer);
  const message = said.slice(0, MAX_MESSAGE_LENGTH) || (providerCode ? `${fallback} (${providerCode})` : fallback);
  const failure = {
    message,
    providerCode: providerCode || undefined,
    requestId: asString(outer.request_id) || undefined,
    node: asString(outer.node) || undefined,
  };
  if (LOGIN_CODES.has(providerCode)) return { ...failure, code: 'unauthorized' };
  if (providerCode === QUOTA_CODE) return { ...failure, code: 'quota_exhausted' };
  const retryable = [providerCode, asString(inner.type), asString(inner.status)].some((word) => TRANSIENT.test(word));
  return { ...failure, code: 'provider', retryable };
}

/** Some servers put `{code: 0, message: ""}` in every chunk. */
function reportsError(error: JsonObject): boolean {
  return !isSuccessfulReply(error)
    ? Object.values(error).some(isPresent)
    : !/^(?:success|ok|)$/i.test(messageIn(error));
}

function isOnlyDetail(payload: JsonObject): boolean {
  return isPresent(payload.detail) && Object.keys(payload).length === 1;
}

function isFailureCode(code: string): boolean {
  return code !== '' && !SUCCESS_CODES.has(code);
}

/** Where `code` and `resCode` disagree, a code for a lapsed login wins, and then one for success. */
function replyCode({ code, resCode }: JsonObject): string {
  const codes = [asWord(code), asWord(resCode)];
  return (
    codes.find((word) => LOGIN_CODES.has(word)) ??
    codes.find((word) => SUCCESS_CODES.has(word)) ??
    codes.find(Boolean) ??
    ''
  );
}

function messageIn(error: JsonObject): string {
  const said = [error.message, error.msg, error.resMsg, error.status_msg, error.error_msg, error.error, error.detail];
  // FastAPI lists each invalid field beside its input, which may be the prompt: take the message alone.
  return said.map(asString).find(Boolean) ?? asString(asObject(asArray(error.detail)[0]).msg);
}
