import type { StreamError } from '../core/stream-error.ts';
import type { Reading } from '../doors/door.ts';
import type { RequestError } from '../doors/request-error.ts';
import type { Outlet, Reader } from '../runs/reader.ts';
import type { Relay } from '../runs/relay.ts';
import { lengthOf, type Slice } from '../store/slices.ts';
import { overBudget } from './request-body.ts';

/** The way to one client: an HTTP response, or one request's part of a WebSocket. */
export interface Channel {
  /** Sets how many bytes are about to be written. False means that the budget has no room for them. */
  reserve(bytes: number): boolean;
  /** Begins a stream. */
  open(): void;
  /** Returns a promise if the client has fallen behind. */
  write(output: string): Promise<void> | undefined;
  /** Shows that a stream is alive. */
  beat(): void;
  /** `isCutOff` means that the run goes on, and must be read elsewhere. */
  end(isCutOff: boolean): void;
  /** Sends one JSON body in place of a stream. */
  reply(status: number, json: string): void;
  destroy(): void;
  onClose(listener: () => void): void;
}

/** Passes a run's events through a door's renderer to a channel, for as long as the client stays. */
export class Follower implements Outlet {
  readonly #relay: Relay;
  readonly #reading: Reading;
  readonly #channel: Channel;
  readonly #reader: Reader;
  readonly #begun = Promise.withResolvers<void>();
  #timer: NodeJS.Timeout | undefined = undefined;
  #state: 'unopened' | 'streaming' | 'over' = 'unopened';
  #hasEnded = false;

  constructor(relay: Relay, reading: Reading, channel: Channel, heartbeatMs: number) {
    this.#relay = relay;
    this.#reading = reading;
    this.#channel = channel;
    if (reading.opens === undefined) this.#open();
    if (reading.opens === 'with-output') this.#timer = setTimeout(() => this.#open().beat(), heartbeatMs);
    this.#reader = relay.read(reading.run, reading.cursor ?? 0, this);
    channel.onClose(() => this.#left());
  }

  /** Resolves once the response has begun, or the client has gone. Until then it may reject, with the error to send. */
  get begun(): Promise<void> {
    return this.#begun.promise;
  }

  write(slice: Slice): Promise<void> | undefined {
    // Asked first, since rendering a large event costs as much as sending it.
    if (!this.#channel.reserve(lengthOf(slice))) return this.#refuse(overBudget());
    const { renderer } = this.#reading;
    const drained = this.#send(renderer.render(slice));
    if (renderer.hasEnded) this.#reader.end();
    return drained;
  }

  end(error?: StreamError): void {
    this.#hasEnded = true;
    if (error) void this.#send(this.#reading.renderer.cutOff(error));
    if (this.#state === 'streaming') this.#channel.end(error?.code === 'truncated');
  }

  #send(output: string): Promise<void> | undefined {
    if (this.#state === 'streaming') return this.#channel.write(output);
    if (this.#state === 'over') return undefined;
    const { renderer, opens } = this.#reading;
    if (renderer.refusal) return this.#refuse(renderer.refusal);
    if (output === '') return undefined;
    if (opens === 'with-output') return this.#open().write(output);
    if (!this.#channel.reserve(Buffer.byteLength(output))) return this.#refuse(overBudget());
    this.#state = 'over';
    this.#channel.reply(200, output);
    return void this.#begun.resolve();
  }

  #open(): Channel {
    clearTimeout(this.#timer);
    this.#state = 'streaming';
    this.#channel.open();
    this.#begun.resolve();
    return this.#channel;
  }

  /** Once a stream has begun, only a broken connection tells every client that it is not whole. */
  #refuse(error: RequestError): undefined {
    if (this.#state === 'streaming') this.#channel.destroy();
    this.#begun.reject(error);
    this.#stop();
  }

  #left(): void {
    const { run, stopsIfLeft } = this.#reading;
    this.#begun.resolve();
    this.#stop();
    // With no store to ask through, the run ends with its lease anyway.
    if (stopsIfLeft && !this.#hasEnded && !this.#relay.hasReaders(run)) this.#relay.stop(run, 0).catch(() => {});
  }

  #stop(): void {
    clearTimeout(this.#timer);
    this.#state = 'over';
    this.#reader.close();
  }
}
