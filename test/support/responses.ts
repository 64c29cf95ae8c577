import { readEvents, startRelay } from './relay.ts';

export const WEATHER = { type: 'function', name: 'weather', parameters: { type: 'object' } };

/** The routes of the Responses door, for a caller from `callerOf`. */
export function responsesOf({ send }) {
  const post = (body, headers?) => send('POST', '/v1/responses', { input: 'q', ...body }, headers);
  const get = (id, query = '') => send('GET', `/v1/responses/${id}${query}`);
  return {
    post,
    get,
    create: async (body?, headers?) => (await post(body, headers)).json(),
    retrieve: async (id) => (await get(id)).json(),
    stream: async (body?, count?) => readEvents(await post({ ...body, stream: true }), count),
    resume: async (id, after, count?) => readEvents(await get(id, `?stream=true&starting_after=${after}`), count),
    cancel: (id) => send('POST', `/v1/responses/${id}/cancel`),
    remove: (id) => send('DELETE', `/v1/responses/${id}`),
  };
}

export async function startResponses(mockOptions?, options?) {
  const relay = await startRelay(mockOptions, options);
  return { ...relay, ...responsesOf(relay), lastPrompt: () => relay.mock.requests.at(-1).body.messages };
}

/** A relay whose model emits the events that `eventsFor` gives. `prompts` gathers what it is asked. */
export async function startProducing(eventsFor, options = {}) {
  const prompts = [];
  const main = async ({ messages }, emit) => {
    prompts.push(messages);
    for (const event of eventsFor(messages)) await emit(event);
  };
  return { ...(await startResponses({}, { ...options, models: { main } })), prompts };
}

export const outputText = ({ output }) =>
  output
    .filter(({ type }) => type === 'message')
    .flatMap(({ content }) => content.map(({ text }) => text ?? ''))
    .join('');
