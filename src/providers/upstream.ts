import type { Dispatcher } from 'undici';
import { secretsOf } from '../client/secrets.ts';
import { sleep } from '../core/abort.ts';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import type { FailureEvent, FinishEvent } from '../core/events.ts';
import type { Message } from '../core/messages.ts';
import { StreamError } from '../core/stream-error.ts';
import type { DialectName } from '../decode/registry.ts';
import type { ThinkTags } from '../decode/think-tags.ts';
import { exchange } from './exchange.ts';
import { KINDS, type UpstreamKindName } from './kinds.ts';
import type { Producer } from './producer.ts';
import { withoutThoughts } from './thoughts.ts';

export interface Upstream {
  kind: UpstreamKindName;
  url: string;
  /** The upstream's name for the model. */
  model: string;
  apiKey?: string;
  headers?: Record<string, string>;
  /** Defaults for the request's body. */
  params?: Record<string, unknown>;
  /** False for an upstream that can only answer whole. */
  stream: boolean;
  base64: boolean;
  dialect?: DialectName;
  thinkTags?: ThinkTags;
  idleTimeoutMs?: number;
}

type LastEvent = FinishEvent | FailureEvent;

const BACKOFF: Backoff = { firstMs: 400, maxMs: 2000 };
const MAX_RETRY_AFTER_MS = 10_000;
const UNSTREAMED_TIMEOUT_MS = 600_000;

export function upstreamProducer(upstream: Upstream, dispatcher: Dispatcher): Producer {
  const { model, stream, base64, idleTimeoutMs = stream ? undefined : UNSTREAMED_TIMEOUT_MS } = upstream;
  const kind = KINDS[upstream.kind];
  const url = new URL(upstream.url);
  url.pathname = kind.path(url.pathname);
  const ownHeaders = {
    'content-type': 'application/json',
    accept: stream ? 'text/event-stream' : 'application/json',
    ...kind.headers(upstream.apiKey),
    ...upstream.headers,
  };
  // A host such as `model` is also an ordinary word.
  const secrets = [
    ...secretsOf(url, Object.entries(ownHeaders)),
    url.origin,
    ...(/[.:]/.test(url.host) ? [url.host] : []),
  ];
  const dialect = upstream.dialect ?? kind.dialect(base64);

  return async ({ messages, params: asked, user, traceHeaders, thinkTags: wished }, emit, signal) => {
    // A null in the settings takes out a default that the upstream refuses. A client's leaves the settings as they are.
    const params = { ...upstream.params, ...withoutNulls(asked) };
    const headers = { ...traceHeaders, ...ownHeaders };
    const thinkTags = upstream.thinkTags ?? wished ?? !kind.isPlain;
    const reading = { dialect, base64, thinkTags, idleTimeoutMs, signal, secrets, endsByClosing: kind.isPlain };
    const ask = (sent: Message[]): Promise<LastEvent> => {
      const body = JSON.stringify(withoutNulls(kind.body({ model, stream, messages: sent, params, user })));
      return withRetries(() => exchange(dispatcher, { url, headers, body, ...reading }, emit), signal);
    };

    let last = await ask(messages);
    // Some upstreams demand their reasoning back, and others refuse the very field. Only asking tells which.
    const plain = isBadRequest(last) ? withoutThoughts(messages) : undefined;
    if (plain !== undefined) {
      const second = await ask(plain);
      if (second.type === 'finish' || !/reasoning|thinking|signature/.test(second.error.message)) last = second;
    }
    void emit(last.type === 'error' ? { type: 'error', error: explain(last.error) } : last);
  };
}

async function withRetries(send: () => Promise<LastEvent>, signal: AbortSignal): Promise<LastEvent> {
  for (let attempt = 0; ; attempt++) {
    const last = await send();
    const delayMs = last.type === 'error' ? retryDelay(last.error, attempt) : undefined;
    if (delayMs === undefined) return last;
    await sleep(delayMs, signal);
  }
}

function isBadRequest(last: LastEvent): boolean {
  return last.type === 'error' && (last.error.status === 400 || last.error.status === 422);
}

function withoutNulls(fields: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

/** Only where no generation can have begun. After a timeout, one may already be billed. */
function retryDelay({ code, status, retryable, retryAfterMs = 0 }: StreamError, attempt: number): number | undefined {
  if (!retryable) return undefined;
  // The first retry is at once: it is usually for a pooled connection that the server had closed.
  if (code === 'network') return attempt < 3 ? attempt && backoffMs(attempt - 1, BACKOFF) : undefined;
  const isBusy = code === 'rate_limited' || (code === 'provider' && status === 503);
  return isBusy && attempt < 2 && retryAfterMs <= MAX_RETRY_AFTER_MS
    ? backoffMs(attempt, BACKOFF, retryAfterMs)
    : undefined;
}

/** Rewords the failures that the relay's operator must fix, and not its user. */
function explain(error: StreamError): StreamError {
  const reworded = (fields: Partial<StreamError>): StreamError =>
    new StreamError({ ...error.toJSON(), ...fields }, error.partial);
  if (error.code === 'unauthorized') {
    // As a 401, this would log the user out.
    const message =
      "The upstream refused the relay's key. Set the right one in TOKENWIRE_UPSTREAM_KEY or the model's apiKey.";
    return reworded({ code: 'provider', status: 502, providerCode: 'upstream_unauthorized', message });
  }
  if (error.code === 'network' && error.retryable) {
    const message = `${error.message.replace('the server', 'the upstream')}. Check that it is running, and the relay's --upstream URL.`;
    return reworded({ status: 502, message });
  }
  if (/^(?:3..|404|405)$/.test(String(error.status)) && !/model/i.test(error.message)) {
    return reworded({ message: `${error.message}. Check the relay's --upstream URL, which usually ends in /v1.` });
  }
  return error;
}
