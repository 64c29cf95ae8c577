import { createDispatcher } from '../../src/providers/dispatcher.ts';
import { Models } from '../../src/providers/models.ts';
import { modelSettings } from '../../src/providers/settings.ts';
import { later } from './processes.js';
import { mockUpstream, textOf } from './relay.ts';

/**
 * Models with no relay around them, each in front of a mock: `{ name: { replies, ...settings } }`.
 * `ask` calls the first.
 */
export async function startModels(described) {
  const [mocks, settings] = [{}, {}];
  for (const [name, { replies, ...fields }] of Object.entries(described)) {
    if (!fields.url) mocks[name] = await mockUpstream({ script: name, replies });
    settings[name] = { url: mocks[name]?.url, ...fields };
  }
  const dispatcher = createDispatcher();
  later(() => dispatcher.destroy());
  const { name: model, producer } = new Models(modelSettings.parse(settings), undefined, dispatcher).get();
  const ask = async (fields = {}, signal = new AbortController().signal) => {
    const [events, attempts] = [[], []];
    const messages = [{ role: 'user', content: 'q' }];
    const input = { model, messages, params: {}, user: { id: 'u' }, traceHeaders: {}, attempts, ...fields };
    await producer(input, (event) => void events.push(event), signal);
    const asked = attempts.map(({ model }) => model);
    return { events, attempts, asked, text: textOf(events), error: events.at(-1).error };
  };
  return { ask, mocks };
}

export const refusal = (message, status = 400, code?) => ({ status, body: { error: { message, code } } });
