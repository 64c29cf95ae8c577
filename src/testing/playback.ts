import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { sleep } from '../core/abort.ts';
import { type Beat, frame } from './script.ts';

export interface MockFault {
  /**
   * `stall` goes silent with the connection open, `cut` ends the response cleanly, `reset` breaks the connection,
   * and `error` sends an error payload and then ends.
   */
  kind: 'stall' | 'cut' | 'reset' | 'error';
  /** With neither this nor `afterBytes`, a stall or a reset comes before the headers. */
  afterEvents?: number;
  afterBytes?: number;
  /** For `error`. */
  message?: string;
  code?: string | number;
}

export interface Playback {
  /** The pause between events. */
  intervalMs?: number;
  /** Write this many bytes at a time, or start a new write at each of these offsets of the body. */
  splitBytes?: number | number[];
  fault?: MockFault;
}

/** A TCP reset discards what the client has not read yet, so the client first gets this long to read. */
const BEFORE_RESET_MS = 20;

/** Sends a body with the pauses and splits that `playback` asks for, and stops where its fault comes. */
export async function play(
  response: ServerResponse,
  beats: Beat[],
  playback: Playback,
  gone: AbortSignal,
  onEvent: () => void,
): Promise<void> {
  const { intervalMs = 0, splitBytes, fault } = playback;
  const maxBytes = fault?.afterBytes ?? Infinity;
  const maxEvents = fault && fault.afterBytes === undefined ? (fault.afterEvents ?? 0) : Infinity;
  if (!fault || fault.afterBytes !== undefined || fault.afterEvents !== undefined) response.flushHeaders();

  // From inside an I/O callback, the first `setImmediate` resolves before any socket is read, so it parts no writes.
  await setImmediate();

  let events = 0;
  let offset = 0;
  for (const beat of beats) {
    if (gone.aborted || events >= maxEvents || offset >= maxBytes) break;
    if ('waitMs' in beat) {
      await sleep(beat.waitMs, gone);
      continue;
    }
    if (events++ > 0 && intervalMs > 0) await sleep(intervalMs, gone);
    if (!gone.aborted) onEvent();
    for (let rest = beat.subarray(0, maxBytes - offset); rest.length > 0 && !gone.aborted; ) {
      const piece = rest.subarray(0, nextSplit(splitBytes, offset) - offset);
      rest = rest.subarray(piece.length);
      offset += piece.length;
      await new Promise((resolve) => response.write(piece, resolve));
      // Yields to the event loop, so that a client in this process reads each write by itself.
      await setImmediate();
    }
  }
  if (!gone.aborted) await finish(response, fault, gone);
}

function nextSplit(splitBytes: Playback['splitBytes'], offset: number): number {
  if (typeof splitBytes === 'number') return (Math.floor(offset / splitBytes) + 1) * splitBytes;
  return Math.min(...(splitBytes ?? []).filter((at) => at > offset));
}

async function finish(response: ServerResponse, fault: MockFault | undefined, gone: AbortSignal): Promise<void> {
  if (fault?.kind === 'stall') return;
  if (fault?.kind === 'reset') {
    await sleep(BEFORE_RESET_MS, gone);
    if (!gone.aborted) response.socket?.resetAndDestroy();
    return;
  }
  const error = { message: fault?.message ?? 'The mock failed as it was told to', code: fault?.code };
  response.end(fault?.kind === 'error' ? frame({ error }) : undefined);
}
