import type { StreamEvent } from '../core/events.ts';
import { DIALECTS } from '../decode/registry.ts';
import { ExchangeDecoder, type ReadOptions, type Transport } from './exchange-decoder.ts';

export type { ReadOptions, Transport } from './exchange-decoder.ts';

/** An `ExchangeDecoder` that knows every built-in dialect. */
export class ResponseDecoder extends ExchangeDecoder {
  constructor(options: ReadOptions, onEvent: (event: StreamEvent) => void, transport?: Transport) {
    super(options, onEvent, { dialects: DIALECTS, ...transport });
  }
}
