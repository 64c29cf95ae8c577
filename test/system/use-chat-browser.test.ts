import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import * as ai from 'ai7';
import { MockLanguageModelV4 } from 'ai7/test';
import { build } from 'rolldown';
import { beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { createRelay, fromUIMessageStream } from '../../src/server/index.ts';
import { later, scratchFile, until } from '../support/processes.js';
import { listen } from '../support/relay.ts';
import { eventually, openPage, useBrowser } from './page.ts';

useBrowser();

let script;
beforeAll(async () => {
  const { output } = await build({
    input: join(import.meta.dirname, 'use-chat-page.js'),
    platform: 'browser',
    logLevel: 'silent',
    transform: { define: { 'process.env.NODE_ENV': '"production"' } },
    output: { codeSplitting: false },
    write: false,
  });
  script = output[0].code;
});

const say = (...pieces) => [
  { type: 'text-start', id: '0' },
  ...pieces.map((delta) => ({ type: 'text-delta', id: '0', delta })),
  { type: 'text-end', id: '0' },
];
const call = (toolName, input) => ({
  type: 'tool-call',
  toolCallId: `call-${toolName}`,
  toolName,
  input: JSON.stringify(input),
});
const finish = (unified) => ({
  type: 'finish',
  finishReason: { unified, raw: unified },
  usage: { inputTokens: { total: 5 }, outputTokens: { total: 2 } },
});
const SOURCE = { type: 'source', sourceType: 'url', id: 's', url: 'https://example.com/', title: 'Fares' };
const STEPS = [
  [...say('Let me ', 'look.'), call('fare', { city: '北京' }), call('seats', {}), finish('tool-calls')],
  [SOURCE, ...say('It is 80.'), call('pay', { sum: 80 }), finish('tool-calls')],
  [...say('Paid', '.'), finish('stop')],
  [...say('You are welcome.'), finish('stop')],
];

/** An agent, and a record of what it did. `pause` is awaited before each chunk that it sends. */
function travelAgent(pause = async () => {}) {
  const record = { prompts: [], ran: [] };
  const model = new MockLanguageModelV4({
    doStream: async ({ prompt }) => ({ stream: ReadableStream.from(STEPS[record.prompts.push(prompt) - 1]) }),
  });
  const tool = (name, execute) =>
    ai.tool({ inputSchema: z.looseObject({}), execute: () => record.ran.push(name) && execute() });
  const tools = {
    fare: tool('fare', () => ({ fare: 80 })),
    seats: tool('seats', () => Promise.reject(new Error('The seat map is down'))),
    pay: tool('pay', () => 'receipt 7'),
  };
  async function* answer({ uiMessages, signal }) {
    const messages = await ai.convertToModelMessages(uiMessages);
    const { stream } = ai.streamText({
      model,
      messages,
      tools,
      toolApproval: { pay: 'user-approval' },
      stopWhen: ai.stepCountIs(5),
      abortSignal: signal,
      onError() {},
    });
    const chunks = ai.toUIMessageStream({
      stream,
      sendSources: true,
      originalMessages: uiMessages,
      generateMessageId: () => `reply-${uiMessages.length}`,
      onError: (error) => error.message,
      messageMetadata: ({ part }) => (part.type === 'finish' ? { tokens: part.totalUsage.totalTokens } : undefined),
    });
    let steps = 0;
    for await (const chunk of chunks) {
      await pause();
      yield chunk;
      if (chunk.type === 'finish-step') yield { type: 'data-progress', id: 'p', data: { steps: ++steps } };
    }
  }
  return { record, answer };
}

/** One origin with the page, a plain route and a relay that can be restarted. */
async function startSite({ answer }) {
  const store = scratchFile('store.db');
  const open = async () => {
    const opened = await createRelay({
      store,
      doors: ['ai-sdk'],
      models: { agent: fromUIMessageStream(answer) },
      logger: { info() {}, warn() {}, error() {} },
    });
    later(opened.close);
    return opened;
  };
  let relay = await open();
  const streaming = new Set();
  const url = await listen(async (request, response) => {
    if (request.url === '/plain') {
      const stream = ReadableStream.from(answer({ uiMessages: (await json(request)).messages }));
      return ai.pipeUIMessageStreamToResponse({ response, stream });
    }
    if (request.url.startsWith('/api/')) {
      if (request.method === 'POST' || request.url.includes('/stream')) streaming.add(response);
      response.on('close', () => streaming.delete(response));
      return relay.handle(request, response);
    }
    const isScript = request.url === '/chat.js';
    response.setHeader('content-type', `text/${isScript ? 'javascript' : 'html'}; charset=utf-8`);
    response.end(isScript ? script : '<!doctype html><body><script type="module" src="/chat.js"></script>');
  });
  return {
    url,
    streaming,
    history: async () => (await (await fetch(`${url}/api/chat/trip`)).json()).messages,
    async restart() {
      await relay.close();
      relay = await open();
    },
  };
}

const shownOn = async (page) => JSON.parse(await page.locator('pre').textContent());

/** What the user does, one thing for each run. */
const ACTIONS = [
  () => void window.chat.sendMessage({ id: 'ask', role: 'user', parts: [{ type: 'text', text: 'Book 北京' }] }),
  () => {
    const { approval } = window.chat.messages.at(-1).parts.find(({ state }) => state === 'approval-requested');
    window.chat.addToolApprovalResponse({ id: approval.id, approved: true });
  },
  () => void window.chat.sendMessage({ id: 'thank', role: 'user', parts: [{ type: 'text', text: 'Thanks' }] }),
];

/** The SDK draws an approval's id at random. */
const comparable = (value) => JSON.parse(JSON.stringify(value).replaceAll(/aitxt-\w+/g, 'approval'));

let onPlainRoute;
async function expectedOutcome() {
  if (onPlainRoute) return onPlainRoute;
  const agent = travelAgent();
  const page = await openPage(`${(await startSite(agent)).url}/?id=trip&plain`);
  const stages = [];
  await shownOn(page);
  for (const [index, action] of ACTIONS.entries()) {
    await page.evaluate(action);
    await until(
      async () => agent.record.prompts.length === index + 2 && (await shownOn(page)).status === 'ready',
      'the reply',
    );
    stages.push(comparable(await shownOn(page)));
  }
  expect(
    stages[1].messages[1].parts.map(({ type, state }) => (type.startsWith('tool-') ? state : type)).join(' '),
  ).toBe(
    'step-start text output-available output-error data-progress step-start source-url text output-available step-start text',
  );
  expect(agent.record.ran).toEqual(['fare', 'seats', 'pay']);
  onPlainRoute = { stages, record: comparable(agent.record) };
  return onPlainRoute;
}

const hasReader = ({ streaming }) => until(() => [...streaming].some(({ headersSent }) => headersSent), 'a reader');

test.each([
  ['live', {}],
  [
    'with a reload before every chunk, and after every run',
    {
      async beforeChunk(page, site) {
        await hasReader(site);
        site.streaming.clear();
        await page.reload();
        await hasReader(site);
      },
      afterRun: (page) => page.reload(),
    },
  ],
  [
    'with the connection cut before every chunk',
    {
      async beforeChunk(_, site) {
        await hasReader(site);
        for (const response of site.streaming) response.destroy();
        site.streaming.clear();
        await hasReader(site);
      },
    },
  ],
  [
    'with a restart and a reload after every run',
    {
      async afterRun(page, site) {
        await site.restart();
        await page.reload();
      },
    },
  ],
])(
  'an agent gives the same messages as on a plain route, %s',
  async (_, { beforeChunk, afterRun }) => {
    const { stages, record } = await expectedOutcome();
    const agent = travelAgent(() => beforeChunk?.(page, site));
    const site = await startSite(agent);
    const page = await openPage(`${site.url}/?id=trip`);
    const shown = async () => comparable(await shownOn(page));
    const isIdle = () => until(() => site.streaming.size === 0, 'the responses to end');
    await shown();
    for (const [index, action] of ACTIONS.entries()) {
      await page.evaluate(action);
      const isStored = async () =>
        JSON.stringify(await site.history()).includes(['It is 80', 'Paid', 'welcome'][index]);
      await until(isStored, 'the run to end', 60_000);
      await eventually(shown).toEqual(stages[index]);
      expect(comparable(await site.history())).toEqual(stages[index].messages);
      await afterRun?.(page, site);
      if (afterRun) await page.waitForLoadState('networkidle');
      await isIdle();
      await eventually(shown).toEqual(stages[index]);
      expect(await page.evaluate(() => window.errors)).toEqual([]);
    }
    expect(comparable(agent.record)).toEqual(record);
  },
  180_000,
);
