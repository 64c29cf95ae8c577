import * as ai6 from 'ai6';
import * as ai7 from 'ai7';
import { describe, expect, test, vi } from 'vitest';
import { until } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';
import { startDoors } from './doors.ts';
import { plainChat } from './use-chat.ts';

cleanUpAfterEach();

describe.each([
  [6, ai6],
  [7, ai7],
])('ai %d', (_, ai) => {
  const { lastAssistantMessageIsCompleteWithToolCalls } = ai;
  const chatOf = ({ url, headers }, { transport, ...options } = {}) =>
    plainChat(ai, { ...options, transport: { api: `${url}/api/chat`, headers, ...transport } });

  const textOf = ({ parts }) => parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const summary = ({ status, messages }) => [status, ...messages.map(textOf)];
  const promptOf = ({ mock }) => mock.requests.at(-1).body.messages.map(({ content }) => content);

  /** Sends a question, and leaves as a closed tab does once this text is on the page. */
  async function leaveAt(chat, question, text) {
    const sent = chat.sendMessage({ text: question });
    await until(() => textOf(chat.lastMessage ?? { parts: [] }).endsWith(text), `"${text}" on the page`);
    await chat.stop();
    await sent;
    return { messages: chat.messages };
  }

  test('gets text and reasoning through heartbeats, and shows a cut and a refusal as errors', async () => {
    const doors = await startDoors();
    const chat = chatOf(doors);
    await chat.resumeStream();
    await chat.sendMessage({ text: 'pause' });
    expect(summary(chat)).toEqual(['ready', 'pause', '你好 world']);
    expect(chat.lastMessage.parts).toMatchObject([
      { type: 'step-start' },
      { type: 'reasoning', text: 'hm' },
      { state: 'done' },
    ]);
    await chat.sendMessage({ text: 'cut' });
    expect([summary(chat), promptOf(doors)]).toEqual([
      ['error', 'pause', '你好 world', 'cut', 'half'],
      ['pause', '你好 world', 'cut'],
    ]);
    await chat.sendMessage({ text: 'q' }, { body: { model: 'absent' } });
    expect(chat.error.message).toContain('model must be one of: main');
  });

  test('sends only its last message, and regenerates', async () => {
    const doors = await startDoors();
    const prepareSendMessagesRequest = ({ id, messages, trigger }) => ({
      body: { id, message: messages.at(-1), trigger },
    });
    const chat = chatOf(doors, { transport: { prepareSendMessagesRequest } });
    for (const text of ['sunny', 'pause']) await chat.sendMessage({ text });
    await chat.regenerate();
    await chat.regenerate();
    await chat.sendMessage({ text: 'tool' });
    expect(promptOf(doors)).toEqual(['sunny', 'It is sunny', 'pause', '你好 world', 'tool']);
    const onToolCall = vi.fn();
    await chatOf(doors, { messages: chat.messages, onToolCall }).resumeStream();
    expect(onToolCall).not.toHaveBeenCalled();
  });

  test('resumes after a refresh without doubling, also once the run has ended', async () => {
    const doors = await startDoors();
    const saved = await leaveAt(chatOf(doors), 'sunny', 'It is');
    for (const messages of [saved.messages, saved.messages, saved.messages.slice(0, 1)]) {
      const chat = chatOf(doors, { messages });
      await chat.resumeStream();
      expect(summary(chat)).toEqual(['ready', 'sunny', 'It is sunny']);
    }
    expect(doors.mock.requests).toHaveLength(1);
  });

  test('Stop closes the upstream, a late one spares the next turn, and half an answer is not marked ready', async () => {
    const doors = await startDoors();
    const saved = await leaveAt(chatOf(doors), 'stall', 'first');
    const stop = (runId) => doors.send('POST', `/api/chat/c1/stop?run_id=${runId}`);
    const { runId } = saved.messages.at(-1).metadata;
    await stop('earlier');
    expect((await doors.client.run(runId)).status).toBe('running');
    await stop(runId);
    expect(await doors.mock.requests[0].closed).toBe('disconnected');
    const chat = chatOf(doors, saved);
    await chat.resumeStream();
    expect(summary(chat)).toEqual(['error', 'stall', 'first']);
  });

  test("another tab's question is an error in this one, and a Stop is not", async () => {
    const doors = await startDoors();
    const tabs = [chatOf(doors), chatOf(doors)];
    const sent = [];
    for (const tab of tabs) {
      sent.push(tab.sendMessage({ text: 'stall' }));
      await until(() => tab.status === 'streaming', 'the first token');
    }
    await doors.send('POST', '/api/chat/c1/stop');
    await Promise.all(sent);
    expect(tabs.map(({ status }) => status)).toEqual(['error', 'ready']);
  });

  test('runs a tool once, and carries on its message through a refresh', async () => {
    const doors = await startDoors();
    const onToolCall = vi.fn(
      ({ toolCall }) => void chat.addToolOutput({ tool: 'weather', toolCallId: toolCall.toolCallId, output: 'sunny' }),
    );
    const chat = chatOf(doors, { onToolCall, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls });
    const refreshed = chatOf(doors, { ...(await leaveAt(chat, 'tool', 'It is')), onToolCall });
    await refreshed.resumeStream();
    expect([summary(refreshed), onToolCall.mock.calls.length]).toEqual([['ready', 'tool', 'LookingIt is sunny'], 1]);
    const part = refreshed.lastMessage.parts.find(({ type }) => type === 'tool-weather');
    expect(part).toMatchObject({ input: { city: '北京' }, output: 'sunny', providerExecuted: false });
    expect(doors.mock.requests[1].body.messages.slice(1)).toMatchObject([
      { tool_calls: [{ id: 't1' }] },
      { tool_call_id: 't1' },
    ]);
  });
});
