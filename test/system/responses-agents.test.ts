import { createOpenAI } from '@ai-sdk/openai';
import {
  Agent,
  getDefaultModel,
  OpenAIProvider,
  Runner,
  setTraceProcessors,
  setTracingDisabled,
  tool,
} from '@openai/agents';
import { generateText, Output, stepCountIs, streamText } from 'ai7';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { cleanUpAfterEach, mockUpstream } from '../support/relay.ts';
import { startProducing, startResponses } from '../support/responses.ts';

// Or the agents' traces would be sent to OpenAI.
setTracingDisabled(true);
setTraceProcessors([]);

cleanUpAfterEach();

const city = z.object({ city: z.string() });
const forecast = z.object({ sky: z.string() });
const REPLIES = {
  weather: {
    script: [{ reasoning: 'hm' }, 'Looking', { toolCall: { id: 't1', name: 'weather', arguments: '{"city":"北京"}' } }],
  },
  'sunny in 北京': { script: ['It is', ' sunny'] },
  json: { script: ['{"sky":', '"blue"}'] },
  cut: { script: ['half', 'lost'], fault: { kind: 'cut', afterEvents: 1 } },
};
/** What the model is asked for the question `json`, after the loop for `weather`. */
const HISTORY = [
  { role: 'user', content: 'weather' },
  { role: 'assistant', content: 'Looking', reasoning_content: 'hm', tool_calls: [{ id: 't1' }] },
  { role: 'tool', tool_call_id: 't1', content: 'sunny in 北京' },
  { role: 'assistant', content: 'It is sunny' },
  { role: 'user', content: 'json' },
];
const SERVER_AGENT = [
  { type: 'tool-call', id: 's1', name: 'search', arguments: '{}' },
  { type: 'tool-result', id: 's1', output: 'a hit', isError: false },
  { type: 'step' },
  { type: 'text', text: 'Found' },
  { type: 'source', id: 'p', url: 'https://example.com/' },
  { type: 'text', text: ' it' },
];

async function start() {
  const mock = await mockUpstream({ replies: ({ body }) => REPLIES[body.messages.at(-1).content] });
  // Both libraries send more fields for a model that they know by name.
  const relay = await startResponses(mock, {
    models: { main: { url: mock.url }, [getDefaultModel()]: { url: mock.url } },
  });
  const asked = [];
  const execute = ({ city }) => `sunny in ${asked.push(city) && city}`;
  return { ...relay, asked, execute };
}

describe.each([false, true])('streamed: %s', (stream) => {
  async function runAgent({ url }, agent, input, options = {}) {
    const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL: `${url}/v1`, apiKey: 'none' }) });
    const result = await runner.run(agent, input, { stream, ...options });
    if (stream) for await (const _ of result);
    return result;
  }

  test('@openai/agents runs a tool loop, and goes on by history or by id', async () => {
    const relay = await start();
    const tools = [tool({ name: 'weather', description: 'The sky', parameters: city, execute: relay.execute })];
    const agent = new Agent({ name: 'a', instructions: 'Be brief', tools });
    const first = await runAgent(relay, agent, 'weather');
    expect([first.finalOutput, relay.asked]).toEqual(['It is sunny', ['北京']]);
    expect(first.state.usage.totalTokens).toBeGreaterThan(0);

    const typed = agent.clone({ outputType: forecast });
    for (const [input, options] of [
      [[...first.history, { role: 'user', content: 'json' }]],
      ['json', { previousResponseId: first.lastResponseId }],
    ]) {
      expect((await runAgent(relay, typed, input, options)).finalOutput).toEqual({ sky: 'blue' });
      expect(relay.lastPrompt()).toMatchObject([{ role: 'system', content: 'Be brief' }, ...HISTORY]);
    }
    const chained = await runAgent(relay, agent, 'weather', { previousResponseId: first.lastResponseId });
    expect([chained.finalOutput, relay.lastPrompt().length]).toEqual(['It is sunny', 8]);
    await expect(runAgent(relay, agent, 'cut')).rejects.toMatchObject({ code: 'truncated' });
  });

  test('@openai/agents does not run a tool that ran on the server', async () => {
    const relay = await startProducing(() => SERVER_AGENT);
    const agent = new Agent({ name: 'a', model: 'main' });
    const { finalOutput, history } = await runAgent(relay, agent, 'q');
    expect([finalOutput, relay.prompts.length]).toEqual(['Found it', 1]);
    await runAgent(relay, agent, [...history, { role: 'user', content: 'more' }]);
    expect(relay.prompts[1].map(({ content }) => content)).toEqual(['q', '', 'a hit', 'Found it', 'more']);
  });

  async function generate({ url }, name, options) {
    const model = createOpenAI({ baseURL: `${url}/v1`, apiKey: 'none' })(name);
    const errors = [];
    const request = { model, stopWhen: stepCountIs(5), onError: ({ error }) => errors.push(error), ...options };
    const result = stream ? streamText(request) : await generateText(request);
    const [text, sources, messages] = await Promise.all([result.text, result.sources, result.responseMessages]);
    if (errors.length > 0) throw errors[0];
    return { text, sources, messages, result };
  }

  test.each(['main', getDefaultModel()])('@ai-sdk/openai runs a tool loop with %s, and goes on', async (name) => {
    const relay = await start();
    const tools = { weather: { inputSchema: city, execute: relay.execute } };
    const first = await generate(relay, name, { prompt: 'weather', tools });
    expect([first.text, relay.asked]).toEqual(['It is sunny', ['北京']]);

    const messages = [HISTORY[0], ...first.messages, HISTORY.at(-1)];
    const { result } = await generate(relay, name, { messages, tools, output: Output.object({ schema: forecast }) });
    expect(await result.output).toEqual({ sky: 'blue' });
    expect(relay.lastPrompt()).toMatchObject(HISTORY);
    await expect(generate(relay, name, { prompt: 'cut', maxRetries: 0 })).rejects.toThrow();
  });

  test('@ai-sdk/openai sees a source, and does not run a tool that ran on the server', async () => {
    const relay = await startProducing(() => SERVER_AGENT);
    const { text, sources, messages } = await generate(relay, 'main', { prompt: 'q' });
    expect([text, sources, relay.prompts.length]).toMatchObject(['Found it', [{ url: 'https://example.com/' }], 1]);
    const ask = (content) => ({ role: 'user', content });
    await generate(relay, 'main', { messages: [ask('q'), ...messages, ask('more')] });
    expect(relay.prompts[1].map(({ content }) => content)).toEqual(['q', '', 'a hit', 'Found it', 'more']);
  });
});
