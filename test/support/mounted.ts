import { RelayClient } from '../../src/index.ts';
import { createRelay } from '../../src/server/index.ts';
import { later } from './processes.js';

export const APP = 'https://app.example';

/** A relay with no server around it, and a way to call its `fetch`. */
export async function mountRelay({ limits, ...options } = {}) {
  const [finished, logs] = [[], []];
  const log = (fields, message) => logs.push({ ...fields, message });
  const relay = await createRelay({
    store: ':memory:',
    limits: { drainMs: 0, ...limits },
    logger: { info: log, warn: log, error: log },
    onFinish: (run) => finished.push(run),
    ...options,
  });
  later(relay.close);
  const send = (path, { json, user = 'ann', ...init } = {}) =>
    relay.fetch(new Request(APP + path, { ...(json && { method: 'POST', body: JSON.stringify(json) }), ...init }), {
      user,
    });
  const clientOf = (user) =>
    new RelayClient({ baseUrl: APP, fetch: (url, init) => relay.fetch(new Request(url, init), { user }) });
  const metric = async (name) =>
    Number(
      (await (await send('/metrics')).text())
        .split('\n')
        .find((line) => line.startsWith(`tokenwire_${name} `))
        .split(' ')[1],
    );
  return { relay, send, clientOf, metric, finished, logs };
}

export const saying =
  (...pieces) =>
  async (_, emit) => {
    for (const text of pieces) await emit({ type: 'text', text });
  };

/** Says its pieces, and then nothing until it is stopped. */
export const stalling =
  (...pieces) =>
  async (input, emit, signal) => {
    await saying(...pieces)(input, emit);
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
  };
