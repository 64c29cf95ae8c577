import { type CaptureReport, type DialectName, decodeCapture, type Failure } from 'tokenwire';
import { Store } from '../state/store.ts';
import { EventLog } from './event-log.ts';
import { excerptOf, type SourceLine } from './excerpt.ts';

export const MAX_CAPTURE_BYTES: number = 64 * 2 ** 20;
const SLICE_BYTES = 512 * 1024;

export interface Reading extends CaptureReport {
  size: number;
  log: EventLog;
  /** The lines around the error. */
  excerpt: SourceLine[];
}

/** What the user gave the inspector, and what it decodes to. It outlives a visit to another view. */
class Capture extends Store {
  source: string | File = '';
  dialect: DialectName = 'auto';
  base64 = false;
  isReading = false;
  reading: Reading | undefined = undefined;
  /** Why the file could not be opened. */
  failure: Failure | undefined = undefined;
  /** The size of a capture that is over the limit. */
  refusedSize: number | undefined = undefined;
  #current = new AbortController();

  async set(change: Partial<Pick<Capture, 'source' | 'dialect' | 'base64'>>): Promise<void> {
    Object.assign(this, change);
    this.#current.abort();
    this.#current = new AbortController();
    const { signal } = this.#current;
    const blob = new Blob([this.source]);
    this.failure = undefined;
    this.refusedSize = blob.size > MAX_CAPTURE_BYTES ? blob.size : undefined;
    this.isReading = this.source !== '' && this.refusedSize === undefined;
    // While the user types, the last result stays, so that the page does not flicker.
    if (!this.isReading || this.source instanceof File) this.reading = undefined;
    this.changed();
    if (!this.isReading) return;
    try {
      const reading = await this.#read(blob, signal);
      if (signal.aborted) return;
      this.reading = reading;
    } catch (thrown) {
      if (signal.aborted) return;
      this.failure = { code: 'malformed', message: String(thrown) };
    }
    this.isReading = false;
    this.changed();
  }

  async #read(blob: Blob, signal: AbortSignal): Promise<Reading> {
    const { dialect, base64 } = this;
    const log = new EventLog();
    const report = await decodeCapture(slicesOf(blob, signal), {
      dialect,
      base64: base64 && dialect !== 'text',
      onEvent: (event, line) => log.add(event, line),
    });
    const line = report.error?.line;
    const excerpt = line === undefined ? [] : await excerptOf(slicesOf(blob, signal), line);
    return { ...report, size: blob.size, log, excerpt };
  }
}

/** Each slice comes in a task of its own, so the page stays responsive. */
async function* slicesOf(blob: Blob, signal: AbortSignal): AsyncGenerator<Uint8Array, void> {
  for (let start = 0; start < blob.size; start += SLICE_BYTES) {
    signal.throwIfAborted();
    yield new Uint8Array(await blob.slice(start, start + SLICE_BYTES).arrayBuffer());
  }
}

export const capture: Capture = new Capture();
