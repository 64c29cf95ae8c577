import { join } from 'node:path';
import OpenAI6 from 'openai6';
import OpenAI7 from 'openai7';
import { describe, expect, test } from 'vitest';
import { findProgram, ROOT, runToEnd } from '../support/processes.js';
import { numbered, STALL } from '../support/relay.ts';
import { WEATHER } from '../support/responses.ts';
import { collect } from '../support/streams.ts';
import { startCluster, usePostgres } from './cluster.ts';

const postgres = usePostgres();

const WORDS = numbered(12);
const REPLIES = {
  // Slow enough that clients come back while the model is still writing.
  slow: {
    script: [
      { reasoning: 'hm' },
      ...WORDS.flatMap((word) => [{ waitMs: 80 }, word]),
      { toolCall: { id: 't1', name: 'weather', arguments: '{"city":"北京"}' } },
    ],
  },
  cut: { script: ['half', 'lost'], fault: { kind: 'cut', afterEvents: 1 } },
  stall: STALL,
};

/** Two instances behind nginx, so that a client resumes on each of them in turn. */
const start = (limits?) =>
  startCluster(postgres, { replies: ({ body }) => REPLIES[body.messages.at(-1).content] }, limits);

async function firstOf(pending) {
  for await (const event of await pending) return event;
}

describe.each([
  [6, OpenAI6],
  [7, OpenAI7],
])('openai %d', (_, OpenAI) => {
  const responsesAt = ({ url }, apiKey) => new OpenAI({ baseURL: `${url}/v1`, apiKey }).responses;

  test('resumes a background response at every event', async () => {
    const { front, token, mock } = await start({ heartbeatMs: 20 });
    const responses = responsesAt(front, token);
    const request = { model: 'main', input: 'slow', tools: [WEATHER], background: true, stream: true };
    const events = [await firstOf(responses.create(request))];
    const { id } = events[0].response;
    while (events.at(-1).type !== 'response.completed')
      events.push(
        await firstOf(responses.retrieve(id, { stream: true, starting_after: events.at(-1).sequence_number })),
      );

    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    expect(events).toEqual(await collect(await responses.retrieve(id, { stream: true })));
    const helped = await responses.stream({ response_id: id, starting_after: 3 }).finalResponse();
    const whole = await responses.retrieve(id);
    expect(helped.output).toMatchObject(whole.output);
    expect([whole.output_text, whole.output.at(-1).call_id, mock.requests.length]).toEqual([WORDS.join(''), 't1', 1]);
  });

  test('throws on a cut answer, and cancels and deletes on another instance', async () => {
    const { a, b, token, mock } = await start();
    const [here, there] = [responsesAt(a, token), responsesAt(b, token)];
    const cut = { model: 'main', input: 'cut' };
    await expect(collect(await here.create({ ...cut, stream: true }))).rejects.toMatchObject({ code: 'truncated' });
    await expect(here.stream(cut).finalResponse()).rejects.toThrow();
    await expect(here.create(cut)).rejects.toMatchObject({ status: 502 });
    expect(mock.requests).toHaveLength(3);

    const { id } = await here.create({ model: 'main', input: 'stall', background: true });
    await firstOf(there.retrieve(id, { stream: true, starting_after: 4 }));
    expect(await there.cancel(id)).toMatchObject({ status: 'cancelled' });
    await there.delete(id);
    await expect(here.retrieve(id)).rejects.toMatchObject({ status: 404 });
  });
});

test('a response whose instance was killed resumes elsewhere, and ends as failed', async () => {
  const { a, b, token } = await start({ leaseMs: 1000 });
  const [here, there] = [a, b].map(({ url }) => new OpenAI7({ baseURL: `${url}/v1`, apiKey: token }).responses);
  const { id } = await here.create({ model: 'main', input: 'stall', background: true });
  const last = await firstOf(here.retrieve(id, { stream: true, starting_after: 4 }));
  await a.process.kill();
  const rest = await there.retrieve(id, { stream: true, starting_after: last.sequence_number });
  await expect(collect(rest)).rejects.toMatchObject({ code: 'interrupted' });
  expect(await there.retrieve(id)).toMatchObject({ status: 'failed', output_text: 'one two ' });
});

test("OpenAI's Python SDK resumes a background response at every event", async () => {
  const { front, token, mock } = await start({ heartbeatMs: 20 });
  const script = join(ROOT, 'test/system/responses.py');
  const { out, err } = await runToEnd(findProgram('python-clients'), [script, front.url, token]);
  expect(out, err).not.toBe('');
  const { resumed, replayed, texts, failure } = JSON.parse(out);
  expect(resumed.map((event) => event.sequence_number)).toEqual([...resumed.keys()]);
  expect(resumed).toEqual(replayed);
  expect([...texts, failure, mock.requests.length]).toEqual([WORDS.join(''), WORDS.join(''), 'truncated', 2]);
});
