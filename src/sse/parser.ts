import { FieldReader } from './fields.ts';
import { DEFAULT_MAX_EVENT_SIZE, positive } from './limit.ts';
import { LineSplitter } from './lines.ts';

export interface SseEvent {
  type: string;
  data: string;
  lastEventId: string;
}

export interface SseParserOptions {
  onEvent?: (event: SseEvent) => void;
  onRetry?: (ms: number) => void;
  onComment?: (text: string) => void;
  /** The id to start from, when this stream continues an earlier one. */
  lastEventId?: string;
  /** The largest line or event, in bytes. Default 16 MiB. */
  maxEventSize?: number;
}

export interface SseParser {
  /** Throws `EventTooLargeError` past the limit. After any throw, call `reset` before feeding more. */
  feed(chunk: Uint8Array | string): void;
  /** Returns to the state at creation. */
  reset(): void;
  /** What a reconnect must send as `Last-Event-ID`. */
  readonly lastEventId: string;
}

class StrictReader extends FieldReader {
  readonly #options: SseParserOptions;
  readonly lines: LineSplitter;

  constructor(options: SseParserOptions) {
    super(positive('maxEventSize', options.maxEventSize ?? DEFAULT_MAX_EVENT_SIZE), options.lastEventId ?? '');
    this.#options = options;
    this.lines = new LineSplitter(this, this.limit);
  }

  protected event(type: string, data: string): void {
    this.#options.onEvent?.({ type, data, lastEventId: this.lastEventId });
  }

  protected comment(text: string): void {
    this.#options.onComment?.(text);
  }

  protected retry(ms: number): void {
    this.#options.onRetry?.(ms);
  }

  protected unknownField(): void {
    // The standard says to ignore it.
  }
}

/** A push parser for `text/event-stream`, exact to the HTML standard. */
export function createSseParser(options: SseParserOptions): SseParser {
  let reader = new StrictReader(options);
  return {
    feed(chunk: Uint8Array | string): void {
      reader.lines.feed(chunk);
    },
    reset(): void {
      reader = new StrictReader(options);
    },
    get lastEventId(): string {
      return reader.lastEventId;
    },
  };
}
