// Run in a process of its own. Each stream has a shape that the process has not seen, though its code is compiled.
import { percentile, times } from '../report.js';
import { ourDecoder, peerDecoder } from './contestants.js';
import { withNewShape } from './inputs.js';

const warmUp = withNewShape(1000);
for (let round = 0; round < 50; round++)
  for (const decode of [ourDecoder, peerDecoder]) decode(warmUp.reads.event, 'openai-chat');

const rows = [20, 200, 2000].map((events) => {
  const samples = [[], []];
  for (let round = 0; round < 15; round++) {
    const input = withNewShape(events);
    for (const [index, decode] of [ourDecoder, peerDecoder].entries()) {
      const start = performance.now();
      const text = decode(input.reads.event, input.dialect);
      samples[index].push(((performance.now() - start) * 1000) / input.events);
      if (text !== input.text) throw new Error(`${decode.name} got a cold stream wrong`);
    }
  }
  const [ours, peer] = samples.map((values) => percentile(values, 0.5));
  return [`${events} events, one a read`, ours.toFixed(2), peer.toFixed(2), times(peer / ours)];
});
console.log(JSON.stringify(rows));
