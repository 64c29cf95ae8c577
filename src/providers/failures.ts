import { QUOTA_CODE } from '../core/gateway-conventions.ts';
import { type Failure, StreamError } from '../core/stream-error.ts';

/** What a failure says is wrong, which decides what is worth trying next. */
export type Cause =
  /** The request. The same one would be refused again. */
  | 'request'
  /** The user, whose own quota is spent. No other key or model may answer in its place. */
  | 'user'
  /** The key: it is refused, or its balance is empty. */
  | 'key'
  /** The key's rate limit. */
  | 'rate'
  /** The upstream, for the moment. */
  | 'busy'
  /** The upstream, in a way that asking again will not mend. */
  | 'broken';

export const TOO_LONG: RegExp =
  /context.(?:length|window|size|limit)|(?:prompt|input) is too long|input (?:length|token count)|token limit|request too large for/i;

/** Providers report it as a 400, a 402, a 403 or a 429, so the words count as well as the status. */
const EMPTY_BALANCE =
  /insufficient.(?:\w+.)?(?:balance|quota|credit|funds)|credit.balance|exceeded_current_quota|billing_(?:hard|not|error)|spend(?:ing)?.limit|arrearage|余额不足|欠费/i;
/** Anthropic's empty balance and Google's wrong key, which come as a 400. */
const BAD_KEY =
  /^(?:your credit balance|insufficient (?:balance|credit)|api key (?:not valid|expired)|please pass a valid api key)/i;
/** DashScope calls its limit of tokens a minute `insufficient_quota`, which is OpenAI's name for an empty balance. */
const DASHSCOPE_THROTTLE = /#token-limit|(?<!free )allocated quota exceeded/i;
/** OpenAI's 429 for a request that alone is over the limit of tokens a minute, so that no wait helps. */
const NEVER_FITS = /^request too large for/i;
/** For errors that come in band, or under a status that misleads: llama.cpp refuses a prompt with a 500. */
const BAD_REQUEST =
  /^4(?:00|13|22) |invalid.?(?:request|param|argument|prompt)|bad.?request|content.?(?:filter|policy)|data.?inspection|flagged/i;
const BAD_PROMPT = /jinja|input is not supported/i;
const THROTTLED = /^429 |rate.?limit|too many requests|throttl/i;
const BUSY = /overload|busy|capacity|try again|temporar|unavailable|internal.(?:server.)?error|timed? ?out|繁忙|稍后/i;

export function causeOf({ code, status, providerCode = '', message, retryable }: StreamError): Cause {
  const words = `${providerCode} ${message}`;
  if (providerCode === QUOTA_CODE) return 'user';
  if (DASHSCOPE_THROTTLE.test(message)) return 'rate';
  if (code === 'unauthorized' || code === 'quota_exhausted' || status === 402) return 'key';
  // A refusal may quote the prompt, and a user must not be able to put a key to rest by writing about balances.
  const mayQuotePrompt = status === 400 || status === 422;
  if (mayQuotePrompt ? EMPTY_BALANCE.test(providerCode) || BAD_KEY.test(message) : EMPTY_BALANCE.test(words))
    return 'key';
  if (code === 'rate_limited') return NEVER_FITS.test(message) ? 'request' : 'rate';
  if (code !== 'provider') return retryable ? 'busy' : 'broken';
  if (status === undefined) return causeInBand(words, retryable);
  if (status === 403) return BAD_REQUEST.test(words) ? 'request' : 'key';
  if (status >= 500) return TOO_LONG.test(words) || BAD_PROMPT.test(words) ? 'request' : 'busy';
  if (status === 408 || status === 409) return 'busy';
  return isWrongAddress(status) ? 'broken' : 'request';
}

function causeInBand(words: string, isRetryable: boolean): Cause {
  if (THROTTLED.test(words)) return 'rate';
  if (BAD_REQUEST.test(words) || TOO_LONG.test(words)) return 'request';
  return isRetryable || BUSY.test(words) ? 'busy' : 'broken';
}

function isWrongAddress(status: number | undefined): boolean {
  return /^(?:3..|404|405|410)$/.test(String(status));
}

/** A failure as the relay's client gets it. Those that the operator must fix, and not the user, say how. */
export function explain(error: StreamError, retryable: boolean): StreamError {
  return new StreamError({ ...error.toJSON(), ...adviceFor(error), retryable }, error.partial);
}

function adviceFor({ code, status, message }: StreamError): Partial<Failure> {
  if (code === 'unauthorized') {
    const advice =
      "The upstream refused the relay's key. Set the right one in TOKENWIRE_UPSTREAM_KEY or the model's apiKey.";
    // As a 401, this would log the user out.
    return { code: 'provider', status: 502, providerCode: 'upstream_unauthorized', message: advice };
  }
  if (code === 'network') {
    const reason = message.replace('the server', 'the upstream');
    return { status: 502, message: `${reason}. Check that it is running, and the relay's --upstream URL.` };
  }
  if (isWrongAddress(status) && !/model/i.test(message)) {
    return { message: `${message}. Check the relay's --upstream URL, which usually ends in /v1.` };
  }
  return {};
}
