import { serialiseEvent } from '../../core/serialise.ts';
import { sharingResult } from '../../core/shared-result.ts';
import { encodeSse } from '../../sse/encode.ts';
import type { Renderer } from '../door.ts';

/** Each event as it is stored, with its sequence number as the id. */
export const storedEvents: Renderer = {
  render: sharingResult(({ firstSeq, events }) => {
    let frames = '';
    let seq = firstSeq;
    for (const event of events) frames += `id: ${seq++}\ndata: ${event}\n\n`;
    return frames;
  }),
  // A stream that just ends makes its client resume.
  cutOff: (error) => (error.code === 'truncated' ? '' : encodeSse({ data: serialiseEvent({ type: 'error', error }) })),
};
