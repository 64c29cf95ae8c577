import { sleep } from '../core/abort.ts';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import type { FailureEvent, FinishEvent } from '../core/events.ts';
import type { Attempt } from '../core/relay-types.ts';
import type { StreamError } from '../core/stream-error.ts';
import { type Cause, causeOf, explain } from './failures.ts';
import type { Key } from './health.ts';
import { type ModelRequest, omit } from './kinds/kind.ts';
import type { Emit, Producer, ProducerInput } from './producer.ts';
import { Remedies } from './remedies.ts';
import type { Upstream } from './upstream.ts';

/** As in OpenAI's and Anthropic's SDKs. */
const BACKOFF: Backoff = { firstMs: 500, maxMs: 8000 };
/** A longer wait is left to the client, which gets the `Retry-After`. */
const MAX_RETRY_AFTER_MS = 10_000;

/** How a request ended. Only one that failed before its first piece has a `cause`, and may be followed by another. */
type Result = { last: FinishEvent | FailureEvent; cause?: undefined } | Setback;

interface Setback {
  last: FailureEvent;
  cause: Cause;
}

/** One call of a producer. */
interface Job {
  input: ProducerInput;
  emit: Emit;
  signal: AbortSignal;
}

/** Asks a model's own upstream and then its fallbacks, until one of them begins to answer. */
export function upstreamProducer(own: Upstream, fallbacks: Upstream[]): Producer {
  return async (input, emit, signal) => {
    const { last } = await askEach(own, fallbacks, { input, emit, signal });
    void emit(last);
  };
}

async function askEach(own: Upstream, fallbacks: Upstream[], job: Job): Promise<Result> {
  const { ready = [], resting = [] } = Object.groupBy([own, ...fallbacks], ({ health }) =>
    health.isResting ? 'resting' : 'ready',
  );
  let ownSetback: Setback | undefined;
  for (const [index, upstream] of [...ready, ...resting].entries()) {
    // The fields that one model allows may mean something else to another.
    const foreign = own.settings.allowParams.filter((name) => !upstream.settings.allowParams.includes(name));
    const input = { ...job.input, params: omit(job.input.params, foreign) };
    const result = await askUntilAccepted(upstream, { ...job, input }, index + 1 < ready.length);
    if (result.cause === undefined || result.cause === 'user') return result;
    if (upstream !== own) continue;
    // A fallback may refuse what the model itself would take, so only the model's own refusal is final.
    if (result.cause === 'request') return result;
    ownSetback = result;
  }
  // A fallback's failure would hide why it was needed.
  return ownSetback as Setback;
}

/** Asks one upstream, and changes the request for as long as it is refused and there is a remedy. */
async function askUntilAccepted(upstream: Upstream, job: Job, hasAlternative: boolean): Promise<Result> {
  let request = upstream.requestFor(job.input);
  let result = await askWithRetries(upstream, request, job, hasAlternative);
  let remedies: Remedies | undefined;
  while (result.cause === 'request') {
    remedies ??= new Remedies(upstream.kind.remedies, job.input);
    const changed = remedies.next(request, complaintOf(result));
    if (changed === undefined) break;
    request = changed;
    const next = await askWithRetries(upstream, request, job, hasAlternative);
    if (next.cause === 'request' && remedies.caused(complaintOf(next))) break;
    result = next;
  }
  return result;
}

/** Sends one request until it is answered: at once with another key where that may help, or else after a wait. */
async function askWithRetries(
  upstream: Upstream,
  request: ModelRequest,
  job: Job,
  hasAlternative: boolean,
): Promise<Result> {
  const { health, settings } = upstream;
  const refusedKeys = new Set<Key>();
  const triedKeys = new Set<Key>();
  let key = health.takeKey(refusedKeys) as Key;
  for (let retries = 0; ; ) {
    const result = await askOnce(upstream, request, key, job);
    if (result.cause === undefined) return result;
    const { error } = result.last;
    triedKeys.add(key);
    if (result.cause === 'key') refusedKeys.add(key);
    const changesKey = result.cause === 'key' || (result.cause === 'rate' && health.hasReadyKey(triedKeys));
    if (!changesKey) {
      const isHopeless = !error.retryable || (error.retryAfterMs ?? 0) > MAX_RETRY_AFTER_MS;
      if (isHopeless || retries === settings.maxRetries || (hasAlternative && health.keepsFailing)) return result;
      await sleep(delayBefore(retries++, error), job.signal);
    }
    const nextKey = health.takeKey(refusedKeys);
    if (nextKey === undefined) return result;
    key = nextKey;
  }
}

async function askOnce(upstream: Upstream, request: ModelRequest, key: Key, job: Job): Promise<Result> {
  const { input, emit, signal } = job;
  const { health } = upstream;
  const attempt: Attempt = { model: upstream.name, error: null };
  if (!signal.aborted) input.attempts.push(attempt);
  health.asked();
  const listener = { emit, signal, onFirstPiece: () => health.answered(key) };
  const { last, hasBegun, shouldRetry } = await upstream.send(request, key.value, input, listener);
  if (last.type === 'finish' || signal.aborted) return { last };

  const cause = causeOf(last.error);
  const error = explain(last.error, shouldRetry ?? (cause === 'busy' || cause === 'rate'));
  attempt.error = { code: error.code, status: error.status, providerCode: error.providerCode };
  if (hasBegun) return { last: { type: 'error', error } };
  health.failed(key, cause, error.retryAfterMs);
  return { last: { type: 'error', error }, cause };
}

function delayBefore(retry: number, { code, retryAfterMs }: StreamError): number {
  // A first failure to connect is usually a pooled connection that the server had closed.
  return code === 'network' && retry === 0 ? 0 : backoffMs(retry, BACKOFF, retryAfterMs);
}

function complaintOf({ last: { error } }: Setback): string {
  return `${error.providerCode ?? ''} ${error.message}`;
}
