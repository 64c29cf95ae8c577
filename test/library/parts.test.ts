import { expect, test } from 'vitest';
import { AnswerBuilder } from '../../src/core/answer.ts';
import { StepBreaks } from '../../src/core/flat-text.ts';
import { packAnswer, unpackAnswer } from '../../src/core/packed-answer.ts';
import { clientCallsOf, joinSteps, pushStream, readStream, sseResponse } from '../../src/index.ts';
import { AGENT, AGENT_PARTS, call, data, FILE, piece, RESET, result, SOURCE, STEP, text } from '../support/agent.ts';
import { collect, decode, frame, seededRandom } from '../support/streams.ts';

const FINISH = { type: 'finish', finishReason: 'stop', rawFinishReason: null, usage: null, sessionId: null };
const wire = (events) => [...events, FINISH].map((event) => frame(event)).join('');
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

function fold(events) {
  const builder = new AnswerBuilder();
  for (const event of events) builder.add(event);
  return builder.build();
}

async function* streamOf(events) {
  yield* [...events, FINISH];
}

test('events become parts, and the flat fields come from them', async () => {
  const stream = readStream(sseResponse(streamOf(AGENT)));
  expect(await collect(stream)).toEqual([...AGENT, FINISH]);
  const answer = await stream.answer();
  expect(answer.parts).toEqual(AGENT_PARTS);
  expect(answer.text).toBe('Let me look.It is cold.');
  expect(joinSteps(answer.parts)).toBe('Let me look.\n\nIt is cold.');
  expect(answer.toolCalls.map(({ id }) => id)).toEqual(['a', 'b']);
});

test.each([
  ['a call is keyed by its id', [call('a', '1'), text('x'), call('a', '2')], [call('a', '2'), text('x')]],
  ['an id may come again in another step', [call('a'), STEP, call('a')], [call('a'), STEP, call('a')]],
  ['a call keeps the place of its first piece', [piece('a', 0), text('x'), call('a')], [call('a'), text('x')]],
  [
    'an id may come late',
    [piece('', 0, '{'), piece('a', 0, '}'), piece('', 1), call('a'), call('b')],
    [call('a'), call('b')],
  ],
  ['a cut call is no call', [piece('a', 0, '{')], [{ ...call('a', '{'), type: 'partial-call' }]],
  ['a later result replaces the first', [result('a', 1), result('a', 2)], [result('a', 2)]],
  ['named parts interleave', [text('a', 'p'), text('b', 'q'), text('c', 'p')], [text('ac'), text('b')]],
  ['a replace spans steps', [text('a'), STEP, text('b'), { type: 'replace', text: 'c' }], [STEP, text('c')]],
  [
    'a reset undoes data and a replace',
    [text('a'), data('d', 1), STEP, data('d', 2), { type: 'replace', text: 'c' }, RESET],
    [text('a'), data('d', 1), STEP],
  ],
])('%s', (_, events, parts) => {
  expect(fold(events).parts).toEqual(parts);
});

test("only calls with neither a result nor an approval are the client's", () => {
  const approval = { type: 'approval', id: 'b', approvalId: 'x' };
  expect(clientCallsOf([call('a', '1'), STEP, call('a', '2'), call('b'), result('a', 0), approval])).toEqual([
    call('a', '1'),
  ]);
});

test('any run survives the wire and packing, and a reset is as if its events had never come', () => {
  const random = seededRandom(15);
  const id = () => 'abc'[random(3)];
  const makers = [
    () => text(`t${random(9)}`),
    () => text(`词${random(9)}`, id()),
    () => ({ type: 'reasoning', text: 'r' }),
    () => ({ type: 'refusal', text: 'n' }),
    () => ({ type: 'replace', text: 'new' }),
    () => piece(id(), random(3), 'x'),
    () => call(id()),
    () => result(id(), [random(9)]),
    () => data(id(), random(9)),
    ...[STEP, RESET, SOURCE, FILE].map((event) => () => event),
  ];
  for (let round = 0; round < 300; round++) {
    const events = times(random(40), () => makers[random(makers.length)]());
    const kept = [];
    for (const event of events) {
      if (event === RESET) kept.length = kept.lastIndexOf(STEP) + 1;
      else kept.push(event);
    }
    const answer = fold([...events, FINISH]);
    expect(answer).toEqual(fold([...kept, FINISH]));
    expect(unpackAnswer(JSON.parse(JSON.stringify(packAnswer(answer))))).toEqual(answer);
    expect(decode(wire(events), { dialect: 'tokenwire' }).parts).toEqual(answer.parts);

    const appended = kept.filter(({ type, part }) => type !== 'replace' && !part);
    const breaks = new StepBreaks();
    expect(fold(appended.map((event) => breaks.apply(event))).text).toBe(joinSteps(fold(appended).parts));
  }
});

test('a packed answer holds each text once, and a plain one has no layout', () => {
  expect(JSON.stringify(packAnswer(fold(AGENT))).match(/It is cold|Oslo/g)).toHaveLength(2);
  const { parts, ...flat } = fold([{ type: 'reasoning', text: 'r' }, text('t'), call('a')]);
  expect(packAnswer({ ...flat, parts })).toEqual(flat);
  expect(unpackAnswer(flat).parts).toEqual(parts);
});

test("a part's name survives a long run of pieces", () => {
  const events = times(200, (index) => text(`${index} `, index < 150 ? 'p' : 'q'));
  expect(decode(wire(events)).events).toEqual([...events, FINISH]);
});

test.each([
  ['data', [data('d', 'x'.repeat(50_000))]],
  ['a result', [result('a', 'x'.repeat(50_000))]],
  ['a call that came whole', [call('a', 'x'.repeat(50_000))]],
  ["a part's name", [text('a', 'x'.repeat(50_000))]],
  ['empty steps', times(300, () => STEP)],
  ['tiny parts', times(300, (index) => ({ type: index % 2 ? 'text' : 'reasoning', text: 'x' }))],
])('the limit on an answer counts %s', (_, events) => {
  expect(decode(wire(events), { maxAnswerSize: 20_000 }).error.code).toBe('too_large');
});

test('the dialect refuses deep values and wrong fields', () => {
  const deep = JSON.parse('['.repeat(300) + ']'.repeat(300));
  for (const event of [data('d', deep), result('a', deep)]) expect(decode(wire([event])).error.code).toBe('too_large');
  expect(decode(wire([STEP, { ...FILE, url: 1 }])).error.message).toMatch(/"file" whose "url" is not a string/);
});

test('pushStream parts steps, and ends in an error at a reset', async () => {
  const sent = [];
  const send = (message) => sent.push(message);
  expect(await pushStream(streamOf(AGENT), { id: 1, send, unstream: true })).toBe('Let me look.\n\nIt is cold.');
  await pushStream(streamOf(AGENT), { id: 1, send });
  expect(sent.map(({ data }) => data.text ?? '').join('')).toBe('Let me look.\n\nIt is cold.');
  await pushStream(streamOf([text('a'), RESET, text('b')]), { id: 1, send });
  expect(sent.slice(-2)).toMatchObject([{ data: { text: 'a' } }, { code: 400, data: { code: 'retracted' } }]);
});
