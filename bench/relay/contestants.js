import { once } from 'node:events';
import { openSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import {
  checkpoint,
  findProgram,
  freePort,
  launch,
  scratchFile,
  serve,
  startListener,
  untilListening,
} from '../../test/support/processes.js';
import { startLoad } from './load.js';

// Each starts a server in front of the upstream, and resolves `{url, bodyOf, usage}`.

const probed = () => ({
  env: { NODE_OPTIONS: `--expose-gc --import ${new URL('probe.js', import.meta.url)}` },
  stdio: ['ignore', 'pipe', openSync(scratchFile('log'), 'w'), 'ipc'],
});

function contestant({ url, child }, path, bodyOf) {
  const usage = async (request = 'read') => {
    child.send(request);
    return (await once(child, 'message'))[0];
  };
  return { url: url + path, bodyOf, usage };
}

const asInput = (input) => ({ input });

export const direct = async (upstream) => ({ url: upstream, bodyOf: asInput });

export const peer =
  (kind, ...rest) =>
  async (upstream) => {
    const args = [fileURLToPath(new URL('peer.js', import.meta.url)), kind, upstream, ...rest];
    return contestant(await startListener(args, probed()), '', asInput);
  };

export async function resumableStream(upstream) {
  const port = await freePort();
  launch(findProgram('redis-server'), ['--port', String(port), '--bind', '127.0.0.1', '--save', '']);
  await untilListening(port);
  return peer('resumable', `redis://127.0.0.1:${port}`)(upstream);
}

export const tokenwire =
  ({ store, path = '/v1/runs', bodyOf = asInput } = {}) =>
  async (url) => {
    const settings = {
      models: { bench: { url } },
      ...(store && { store: typeof store === 'function' ? await store() : store }),
    };
    return contestant(await serve(settings, probed()), path, bodyOf);
  };

export async function withContestant(start, work) {
  const undo = checkpoint();
  const load = await startLoad();
  const result = await work(load, await start(load.url));
  await undo();
  return result;
}
