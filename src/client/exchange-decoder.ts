import { abortFailure, onAbort } from '../core/abort.ts';
import { isTerminal, type StreamEvent } from '../core/events.ts';
import type { Failure } from '../core/stream-error.ts';
import { BodyDecoder, type DecodeOptions, type Internals } from '../decode/body-decoder.ts';
import { connectionFailure, ErrorBody, type ResponseHead, requestIdOf } from './http-failure.ts';
import { redact } from './secrets.ts';
import { type Timeouts, Watchdog } from './watchdog.ts';

export interface ReadOptions extends DecodeOptions, Timeouts {
  signal?: AbortSignal | null;
}

/** What a transport knows beyond the caller's options. */
export interface Transport extends Pick<Internals, 'dialects' | 'endsByClosing' | 'forgets'> {
  /** To take out of errors. */
  secrets?: readonly string[];
}

/**
 * Turns one HTTP exchange into events, whatever carries it: the status, the body, silence, abort and a broken
 * connection. The transport calls `expect` whenever it is ready for more, and closes after the last event.
 */
export class ExchangeDecoder {
  readonly decoder: BodyDecoder;
  hasEnded = false;
  readonly #signal: AbortSignal | null | undefined;
  readonly #watchdog: Watchdog;
  #unsubscribe: (() => void) | undefined = undefined;
  #head: ResponseHead | undefined = undefined;
  #errorBody: ErrorBody | undefined = undefined;
  #hasProgressed = true;

  constructor(
    options: ReadOptions,
    onEvent: (event: StreamEvent) => void,
    { secrets = [], ...internals }: Transport = {},
  ) {
    this.#signal = options.signal;
    this.#watchdog = new Watchdog(options, (failure) => this.#failUnlessRefused(failure));
    const annotate = (failure: Failure): Failure =>
      redact({ ...failure, requestId: failure.requestId ?? (this.#head && requestIdOf(this.#head)) }, secrets);
    const forward = (event: StreamEvent): void => {
      this.#hasProgressed = true;
      if (isTerminal(event)) this.#release();
      onEvent(event);
    };
    this.decoder = new BodyDecoder({ ...options, onEvent: forward }, { ...internals, annotate });
  }

  /** Starts to watch the signal. This may end the stream at once. */
  start(): void {
    const abort = (): void => this.decoder.fail(abortFailure(this.#signal));
    if (this.#signal?.aborted) abort();
    else this.#unsubscribe = onAbort(this.#signal, abort);
  }

  expect(): void {
    if (this.hasEnded) return;
    this.#watchdog.wait(this.#hasProgressed);
    this.#hasProgressed = false;
  }

  head(head: ResponseHead): void {
    this.#watchdog.rest();
    this.#head = head;
    if (head.status < 200 || head.status > 299) this.#errorBody = new ErrorBody(head);
  }

  body(chunk: Uint8Array | string): void {
    this.#watchdog.rest();
    if (this.#errorBody === undefined) this.decoder.feed(chunk);
    else if (!this.#errorBody.add(chunk)) this.end();
  }

  end(): void {
    if (this.#errorBody) this.decoder.fail(this.#errorBody.failure);
    else this.decoder.end();
  }

  broke(cause: unknown): void {
    this.#failUnlessRefused(connectionFailure(cause, this.#head !== undefined));
  }

  /** After an error status, report that status and not the timeout or reset that cut its body. */
  #failUnlessRefused(failure: Failure): void {
    if (this.#errorBody) this.end();
    else this.decoder.fail(failure);
  }

  #release(): void {
    this.hasEnded = true;
    this.#watchdog.stop();
    this.#unsubscribe?.();
  }
}
