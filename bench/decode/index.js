import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { encodeSse } from '../../dist/index.js';
import { geometricMean, percentile, table, times } from '../report.js';
import * as contestants from './contestants.js';
import { benchGrowth } from './growth.js';
import { generated, recordings } from './inputs.js';
import { unseen } from './unseen.js';

const { ourDecoder, peerDecoder, ourIterator, openaiIterator, aiSdkIterator, ourFraming, peerFraming } = contestants;
const ROUNDS = 9;
const MODES = [
  ['event', 'one event a read'],
  ['bulk', '16 KiB reads'],
];

/** Median µs per event of each contestant. They take turns, so that a noisy neighbour slows all alike. */
async function race(input, mode, entrants, eventsPerRound) {
  const reads = input.reads[mode];
  const expected = entrants.includes(peerFraming) ? peerFraming(reads) : input.text;
  const repeats = Math.ceil(eventsPerRound / input.events);
  const samples = entrants.map(() => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, entrant] of entrants.entries()) {
      let result;
      const start = performance.now();
      for (let repeat = 0; repeat < repeats; repeat++) result = await entrant(reads, input.dialect);
      if (round > 0) samples[index].push(((performance.now() - start) * 1000) / (repeats * input.events));
      if (result !== expected) throw new Error(`${entrant.name} got ${input.name} wrong`);
    }
  }
  return samples.map((values) => percentile(values, 0.5));
}

async function compare(label, inputs, ours, peer, eventsPerRound) {
  const rows = [];
  for (const [mode, modeName] of MODES) {
    const results = [];
    for (const input of inputs) results.push([...(await race(input, mode, [ours, peer], eventsPerRound)), input.name]);
    const ratios = results.map(([our, their]) => their / our);
    const worst = Math.min(...ratios);
    if (process.env.VERBOSE) console.log(results.map((row, at) => `${row.join(' ')} ${times(ratios[at])}`).join('\n'));
    rows.push([
      `${label}, ${modeName}`,
      ...[0, 1].map((column) => geometricMean(results.map((result) => result[column])).toFixed(2)),
      times(geometricMean(ratios)),
      inputs.length > 1 ? `${times(worst)} ${results[ratios.indexOf(worst)][2]}` : '',
    ]);
  }
  return rows;
}

function benchEncoding() {
  const payloads = ['{"type":"text","text":" token"}', '{"type":"text","text":"词元"}', 'two\nlines'];
  const rows = payloads.map((data) => {
    const samples = Array.from({ length: ROUNDS }, () => {
      let length = 0;
      const start = performance.now();
      for (let id = 0; id < 100_000; id++) length += Buffer.byteLength(encodeSse({ id, data }));
      if (length < data.length * 100_000) throw new Error('encodeSse lost data');
      return (performance.now() - start) / 100;
    });
    return [JSON.stringify(data), percentile(samples, 0.5).toFixed(2)];
  });
  table('encodeSse, with measuring the frame', ['Data', 'µs per event'], rows);
}

const head = (peer) => ['Input', 'tokenwire, µs per event', peer, 'Ratio', 'Worst'];

export async function benchDecoding() {
  const made = generated().filter(({ dialect }) => dialect !== 'ollama');
  const inDialect = (name) =>
    generated()
      .filter(({ dialect }) => dialect === name)
      .map((input) => [input.name, [input]]);
  const unseenSets = unseen().map((input) => [input.name, [input]]);
  // The peers read SSE only.
  const recorded = recordings().filter(({ dialect, events }) => dialect !== 'ollama' && events >= 20);
  const long = recorded.filter(({ events }) => events >= 200);
  const sets = made.map((input) => [input.name, [input]]);
  if (recorded.length === 0) console.log('\nSkipped the recordings: ../shared/corpus is absent.');
  else sets.unshift([`${long.length} recordings of 200+ events`, long], [`${recorded.length} of 20+`, recorded]);
  const mainSets = [...(long.length > 0 ? [sets[0]] : []), ...made.slice(0, 2).map((input) => [input.name, [input]])];

  // All inputs come first, so that no contestant is compiled for one shape alone.
  for (const input of [...recorded, ...made]) await race(input, 'event', [ourDecoder, peerDecoder], 1);

  for (const [title, chosen, ours, peer, peerName, eventsPerRound] of [
    ['createDecoder', sets, ourDecoder, peerDecoder, 'eventsource-parser + JSON.parse', 4000],
    [
      'createDecoder on inputs that it was not tuned on',
      unseenSets,
      ourDecoder,
      peerDecoder,
      'eventsource-parser + JSON.parse',
      4000,
    ],
    ['createDecoder on NDJSON', inDialect('ollama'), ourDecoder, contestants.peerLines, 'split + JSON.parse', 4000],
    ['SSEParser', inDialect('nl2sql'), contestants.ourSseParser, peerDecoder, 'eventsource-parser + JSON.parse', 4000],
    ['pushStream', mainSets.slice(-2), contestants.ourPush, openaiIterator, 'openai', 2000],
    [
      'for await over readStream',
      [...mainSets, ...sets.slice(-made.length + 2), ...unseenSets],
      ourIterator,
      openaiIterator,
      'openai',
      2000,
    ],
    [
      'for await over readStream, beside the AI SDK',
      mainSets.slice(-2),
      ourIterator,
      aiSdkIterator,
      'streamText',
      1000,
    ],
    ['createSseParser', mainSets, ourFraming, peerFraming, 'eventsource-parser', 10_000],
  ]) {
    if (!new RegExp(process.env.ONLY ?? '').test(title)) continue;
    const rows = [];
    for (const [label, inputs] of chosen) rows.push(...(await compare(label, inputs, ours, peer, eventsPerRound)));
    table(title, head(peerName), rows);
  }
  if (process.env.ONLY) return;
  benchEncoding();
  benchGrowth();

  const cold = execFileSync(process.execPath, [fileURLToPath(new URL('cold.js', import.meta.url))], {
    encoding: 'utf8',
  });
  table(
    'createDecoder with no shape learned yet',
    head('eventsource-parser + JSON.parse').slice(0, 4),
    JSON.parse(cold),
  );
}
