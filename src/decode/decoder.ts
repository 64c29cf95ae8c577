import { BodyDecoder, type Decoder, type DecoderOptions, type Internals } from './body-decoder.ts';
import { DIALECTS } from './registry.ts';

export type { DecodeOptions, Decoder, DecoderOptions } from './body-decoder.ts';

/** A `BodyDecoder` that knows every built-in dialect. */
export class StreamDecoder extends BodyDecoder {
  constructor(options: DecoderOptions, internals?: Internals) {
    super(options, { dialects: DIALECTS, ...internals });
  }
}

/** A synchronous decoder from any provider's bytes to events. */
export function createDecoder(options: DecoderOptions = {}): Decoder {
  return new StreamDecoder(options);
}
