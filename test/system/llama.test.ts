import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fetchStream } from '../../src/index.ts';
import {
  CLI,
  cleanUp,
  findProgram,
  freePort,
  launch,
  ROOT,
  runToEnd,
  scratchFile,
  startListener,
  until,
} from '../support/processes.js';
import { callerOf, readDroppingEachEvent, readUpTo, startRelay, textOf } from '../support/relay.ts';
import { failureOf } from '../support/streams.ts';

const MODEL_WRITER = join(ROOT, '../shared/tools/make-tiny-model.mjs');
if (!existsSync(MODEL_WRITER))
  console.warn('Skipped llama-server: ../shared/tools, which writes its model, is absent.');

describe.skipIf(!existsSync(MODEL_WRITER))('a real llama-server', () => {
  const headers = { authorization: 'Bearer test-key' };
  const messages = [{ role: 'user', content: '你好' }];
  // The bias keeps the random model from stopping.
  const paramsFor = (seed, max_tokens = 150) => ({ seed, max_tokens, logit_bias: { 2: -100 } });
  let llama;
  let base;
  let relay;

  const call = async (path, body?) =>
    (await fetch(base + path, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) })).json();
  const unstreamed = async (seed) =>
    (await call('/v1/chat/completions', { messages, ...paramsFor(seed) })).choices[0].message.content;
  const generations = () => llama.err.match(/processing task/g)?.length ?? 0;

  beforeAll(async () => {
    const [model, port] = [scratchFile('tiny.gguf'), await freePort()];
    await runToEnd(process.execPath, [MODEL_WRITER, model]);
    const flags = `--alias tiny --host 127.0.0.1 --port ${port} -t 1 -c 16384 -np 2 --offline --no-ui --slots --api-key test-key`;
    llama = launch(findProgram('llama-server'), ['-m', model, ...flags.split(' ')]);
    base = `http://127.0.0.1:${port}`;
    await until(async () => (await call('/health').catch(() => ({}))).status === 'ok', 'llama-server');
    const args = [
      CLI,
      'serve',
      '--port',
      '0',
      '--store',
      scratchFile('a.db'),
      '--upstream',
      `${base}/v1`,
      '--model',
      'tiny',
    ];
    relay = callerOf((await startListener(args, { env: { TOKENWIRE_UPSTREAM_KEY: 'test-key' } })).url);
  });
  afterAll(() => cleanUp());

  test('a reader that drops at every event gets the unstreamed answer, from one generation', async () => {
    const expected = await unstreamed(1);
    await until(() => generations() === 1, 'the log of the first generation');
    const events = await readDroppingEachEvent(relay, { messages, ...paramsFor(1) });
    expect([textOf(events), events.length > 50, generations()]).toEqual([expected, true, 2]);
  });

  test('back-to-back runs work, although it closes each kept-alive connection', async () => {
    const expected = [];
    for (let seed = 0; seed < 30; seed++) expected.push(await unstreamed(seed));
    for (const [seed, text] of expected.entries()) {
      expect((await relay.client.ask(messages, { params: paramsFor(seed) }).answer()).text).toBe(text);
    }
  });

  test('an error in mid-stream fails the run', async () => {
    const run = relay.client.ask(messages, { params: { seed: 1, max_tokens: 200, logit_bias: { 259: 42, 132: 42 } } });
    expect((await failureOf(run.answer())).code).toBe('provider');
  });

  test('Stop frees its slot', async () => {
    const run = relay.client.ask(messages, { params: paramsFor(1, 8000) });
    await readUpTo(run, ' ');
    expect((await run.stop()).status).toBe('cancelled');
    await until(async () => (await call('/slots')).every((slot) => !slot.is_processing), 'an idle slot');
    expect(Math.max(...(await call('/slots')).map((slot) => slot.next_token?.[0]?.n_decoded ?? 0))).toBeLessThan(8000);
  });

  test.each(['openai-chat', 'openai-responses', 'anthropic'])(
    'the kind %s is given a history that it accepts',
    async (kind) => {
      const { client } = await startRelay({ url: `${base}/v1` }, { model: { kind, apiKey: 'test-key' } });
      const params = { temperature: 0, max_tokens: 30 };
      const ask = (input, fields = {}) => client.ask(input, { sessionId: 's', params: { ...params, ...fields } });
      const direct = (await call('/v1/chat/completions', { messages, ...params })).choices[0].message.content;
      expect((await ask(messages).answer()).text).toBe(direct);

      const file = { type: 'file', file: { filename: 'a.csv', file_data: 'data:text/csv;base64,YSxi' } };
      const cut = { id: 'look:0', type: 'function', function: { name: 'look', arguments: '{"a":"cu' } };
      const run = ask(
        [
          { role: 'user', content: [{ type: 'text', text: 'Read it' }, file] },
          { role: 'assistant', content: 'Looking', tool_calls: [cut, cut] },
          { role: 'tool', tool_call_id: 'look:0', content: 'Bad arguments' },
        ],
        { tools: [{ type: 'function', function: { name: 'look', description: 'Looks' } }], tool_choice: 'none' },
      );
      expect((await run.answer()).usage.outputTokens).toBeGreaterThan(0);
    },
  );

  test.each([
    ['/v1/responses', { input: messages, max_output_tokens: 60 }],
    ['/v1/messages', { messages, max_tokens: 60 }],
  ])('%s reads the same streamed and whole', async (path, fields) => {
    const read = (stream) =>
      fetchStream(base + path, {
        headers: { ...headers, connection: 'close' },
        body: { model: 'tiny', temperature: 0, ...fields, stream },
      }).answer();
    const [streamed, whole] = [await read(true), await read(false)];
    expect([streamed.text, whole.text.length > 0]).toEqual([whole.text, true]);
  });
});
