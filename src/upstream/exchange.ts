import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { type ReadOptions, ResponseReader } from '../client/response-reader.ts';
import { type FailureEvent, type FinishEvent, isTerminal } from '../events/events.ts';
import type { Emit } from './producer.ts';

export interface ExchangeOptions extends ReadOptions {
  url: URL;
  headers: Record<string, string>;
  body: string;
  secrets: string[];
}

/** After the answer's end, the body gets this long to end too, so that the connection can serve again. */
const LINGER_MS = 1000;

/** Sends one request and emits its events, apart from the last, which it resolves. */
export function exchange(
  dispatcher: Dispatcher,
  options: ExchangeOptions,
  emit: Emit,
): Promise<FinishEvent | FailureEvent> {
  return new Promise((resolve) => {
    const handler = new Exchange(options, emit, resolve);
    const { url, headers, body } = options;
    if (!handler.start()) return;
    dispatcher.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method: 'POST', headers, body },
      handler,
    );
  });
}

/** Takes bytes straight from undici's parser, with no stream or promise between the socket and the decoder. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #reader: ResponseReader;
  #controller: Dispatcher.DispatchController | undefined = undefined;
  #backlog: Promise<void> | undefined = undefined;
  #linger: NodeJS.Timeout | undefined = undefined;
  #isClosed = false;

  constructor(options: ExchangeOptions, emit: Emit, resolve: (last: FinishEvent | FailureEvent) => void) {
    this.#reader = new ResponseReader(
      options,
      (event) => {
        if (!isTerminal(event)) {
          this.#backlog = emit(event);
          return;
        }
        if (event.type === 'error') this.#disconnect();
        else if (!this.#isClosed) this.#linger = setTimeout(() => this.#disconnect(), LINGER_MS).unref();
        resolve(event);
      },
      options.secrets,
    );
  }

  /** False if the signal has already ended it. */
  start(): boolean {
    this.#reader.start();
    this.#reader.expect();
    return !this.#reader.hasEnded;
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#reader.hasEnded) this.#disconnect();
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#reader.head({ status, header: (name) => headers[name]?.toString() });
    this.#reader.expect();
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Uint8Array): void {
    this.#reader.body(chunk);
    const backlog = this.#backlog;
    if (backlog === undefined || this.#reader.hasEnded) {
      this.#reader.expect();
      return;
    }
    this.#backlog = undefined;
    controller.pause();
    void backlog.then(() => {
      this.#reader.expect();
      controller.resume();
    });
  }

  onResponseEnd(): void {
    this.#close();
    this.#reader.end();
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    this.#close();
    this.#reader.broke(error);
  }

  #close(): void {
    this.#isClosed = true;
    clearTimeout(this.#linger);
  }

  #disconnect(): void {
    if (!this.#isClosed) this.#controller?.abort(new Error('The run has ended'));
  }
}
