import { headOf, requestIdOf } from '../../client/http-failure.ts';
import { fetchStream } from '../../client/read-stream.ts';
import type { Fetch } from '../../client/request.ts';
import { sleep } from '../../core/abort.ts';
import { type Backoff, backoffMs } from '../../core/backoff.ts';
import { StreamError } from '../../core/stream-error.ts';
import { type NL2SQLEvent, toNL2SQLEvent } from './events.ts';
import { bodyOf, type NL2SQLClientOptions, type NL2SQLQuestion, urlOf } from './request.ts';
import { type NL2SQLResult, ResultBuilder } from './result.ts';

export interface NL2SQLRequest extends NL2SQLQuestion {
  /** Closes the connection, which cancels the work on the server. */
  signal?: AbortSignal | null;
}

/** A `Retry-After` above `maxMs` is not waited for: the refusal is reported at once. */
const BACKOFF: Backoff = { firstMs: 500, maxMs: 30_000 };

/** Asks an NL2SQL server. A failure of any kind is a result or an event, and is never thrown. */
export class NL2SQLClient {
  readonly #options: NL2SQLClientOptions;
  readonly #url: string;
  readonly #closed = new AbortController();

  constructor(options: NL2SQLClientOptions) {
    this.#options = options;
    this.#url = urlOf(options);
  }

  /** `onProgress` gets the result so far after each event. */
  async generateSql(request: NL2SQLRequest & { onProgress?: (soFar: NL2SQLResult) => void }): Promise<NL2SQLResult> {
    const result = new ResultBuilder();
    const noteRequestId = (response: Response): void => {
      result.requestId = requestIdOf(headOf(response)) ?? null;
    };
    for await (const event of this.#events(request, noteRequestId)) {
      result.add(event);
      request.onProgress?.(result.build());
    }
    return result.build();
  }

  /** The last event is `end` or `error`. Leaving the loop early closes the connection. */
  generateSqlStream(request: NL2SQLRequest): AsyncGenerator<NL2SQLEvent, void> {
    return this.#events(request, () => {});
  }

  /** Ends the requests under way, and any later ones, with an error. */
  async close(): Promise<void> {
    this.#closed.abort();
  }

  async *#events(request: NL2SQLRequest, onResponse: (response: Response) => void): AsyncGenerator<NL2SQLEvent, void> {
    const { fetch: send = globalThis.fetch, idleTimeoutMs, maxRetries = 3 } = this.#options;
    const body = bodyOf(this.#options, request);
    const headers = { ...(request.token && { authorization: `Bearer ${request.token}` }), ...this.#options.headers };
    const fetch: Fetch = async (url, init) => {
      const response = await send(url, init);
      onResponse(response);
      return response;
    };
    const signal = AbortSignal.any([this.#closed.signal, ...(request.signal ? [request.signal] : [])]);
    for (let attempt = 0; ; attempt++) {
      try {
        const options = { dialect: 'nl2sql', body, headers, fetch, idleTimeoutMs, signal } as const;
        for await (const decoded of fetchStream(this.#url, options)) {
          const event = toNL2SQLEvent(decoded);
          if (event) yield event;
        }
        return;
      } catch (error) {
        if (!(error instanceof StreamError)) throw error;
        const delayMs = attempt < maxRetries ? retryDelay(error, attempt) : undefined;
        if (delayMs === undefined) return yield toNL2SQLEvent({ type: 'error', error }) as NL2SQLEvent;
        await sleep(delayMs, signal);
      }
    }
  }
}

/** A 429 or a 503 comes before any event, so asking again repeats nothing. */
function retryDelay({ status, retryAfterMs = 0 }: StreamError, attempt: number): number | undefined {
  const isBusy = (status === 429 || status === 503) && retryAfterMs <= BACKOFF.maxMs;
  return isBusy ? backoffMs(attempt, BACKOFF, retryAfterMs) : undefined;
}
