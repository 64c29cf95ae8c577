import { join } from 'node:path';
import { EventSource as NodeEventSource } from 'eventsource';
import OpenAI6 from 'openai6';
import OpenAI7 from 'openai7';
import { chromium } from 'playwright';
import { describe, expect, test } from 'vitest';
import { findProgram, later, ROOT, runToEnd } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';
import { startDoors } from './doors.ts';

cleanUpAfterEach();

/** For the questions `pause`, `cut` and `stall`. */
const SEEN = ['你好 world', 'half<error>', 'first'];

describe.each([
  [6, OpenAI6],
  [7, OpenAI7],
])('openai %d', (_, OpenAI) => {
  async function start() {
    const { url, token, mock } = await startDoors();
    const sdk = new OpenAI({ baseURL: `${url}/v1`, apiKey: token, defaultHeaders: { 'accept-encoding': 'gzip' } });
    return {
      sdk,
      mock,
      completions: sdk.chat.completions,
      asking: (content) => ({ model: 'main', messages: [{ role: 'user', content }] }),
    };
  }

  test('streams through heartbeats, throws on a cut, and cancels by leaving', async () => {
    const { completions, asking, mock } = await start();
    async function read(question) {
      let text = '';
      try {
        for await (const { choices } of await completions.create({ ...asking(question), stream: true })) {
          text += choices[0].delta.content ?? '';
          if (text === 'first') break;
        }
      } catch (error) {
        text += error instanceof OpenAI.APIError ? '<error>' : error;
      }
      return text;
    }
    expect([await read('pause'), await read('cut'), await read('stall')]).toEqual(SEEN);
    expect(await mock.requests[2].closed).toBe('disconnected');
  });

  test('gets calls and usage from its helper and unstreamed, and does not repeat a failure', async () => {
    const { sdk, completions, asking, mock } = await start();
    const streamed = await completions
      .stream({ ...asking('tool'), stream_options: { include_usage: true } })
      .finalChatCompletion();
    const message = {
      content: 'Looking',
      tool_calls: [{ id: 't1', function: { name: 'weather', arguments: '{"city":"北京"}' } }],
    };
    for (const completion of [streamed, await completions.create(asking('tool'))]) {
      expect(completion).toMatchObject({
        choices: [{ message, finish_reason: 'tool_calls' }],
        usage: { total_tokens: 3 },
      });
    }
    await expect(completions.create(asking('refuse'))).rejects.toMatchObject({ status: 400, message: '400 too long' });
    await expect(completions.create(asking('cut'))).rejects.toMatchObject({ status: 502 });
    expect([mock.requests.length, (await sdk.models.list()).data[0].id]).toEqual([4, 'main']);
  });
});

test('ws', async () => {
  const { url, token } = await startDoors();
  const client = await openSocket(url, { headers: { 'accept-encoding': 'gzip' } });
  let pings = 0;
  client.socket.on('ping', () => pings++);
  for (const input of ['pause', 'cut', 'stall']) client.send(input, 'chat', { input }, token);
  const endings = await Promise.all([client.last('pause'), client.last('cut'), client.heard('stall', 'first')]);
  expect(endings.map(({ id, code }) => client.textOf(id) + (code === 200 ? '' : '<error>'))).toEqual(SEEN);
  expect(pings).toBeGreaterThan(0);
});

/** Runs in Node and in the page. It leaves the source open after the last event, so that the 204 must close it. */
function watch([url, Source = EventSource, init]) {
  return new Promise((resolve) => {
    const source = new Source(url, init);
    let text = '';
    source.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      text += { text: event.text, error: '<error>' }[event.type] ?? '';
      if (text !== 'first') return;
      source.close();
      resolve(text);
    };
    source.onerror = () => source.readyState === 2 && resolve(text);
  });
}

async function watchAll({ client, url }, read) {
  const eventsOf = async (question) => `${url}/v1/runs/${(await client.ask(question).started).runId}/events`;
  return Promise.all(['pause', 'cut', 'stall'].map(async (question) => read(await eventsOf(question))));
}

test('eventsource', async () => {
  const doors = await startDoors();
  const withToken = (url, init) => fetch(url, { ...init, headers: { ...init.headers, ...doors.headers } });
  expect(await watchAll(doors, (url) => watch([url, NodeEventSource, { fetch: withToken }]))).toEqual(SEEN);
});

test("Chromium's own EventSource, with a cookie", async () => {
  const doors = await startDoors();
  const browser = await chromium.launch({ executablePath: findProgram('chromium') });
  later(() => browser.close());
  const page = await browser.newPage();
  await page.context().addCookies([{ name: 'tokenwire_token', value: doors.token, url: doors.url }]);
  await page.goto(`${doors.url}/healthz`);
  expect(await watchAll(doors, (url) => page.evaluate(watch, [url]))).toEqual(SEEN);
});

test("Python's httpx, and OpenAI's SDK", async () => {
  const { url, token } = await startDoors();
  const { out, err } = await runToEnd(findProgram('python-clients'), [
    join(ROOT, 'test/system/clients.py'),
    url,
    token,
  ]);
  expect(out, err).not.toBe('');
  expect(JSON.parse(out)).toEqual([SEEN, SEEN]);
});
