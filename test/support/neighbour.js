import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { RelayClient } from '../../dist/index.js';
import { later, launch, ROOT, serve, tokenwire, until } from './processes.js';

const env = { TOKENWIRE_JWT_SECRET: 's'.repeat(40), NODE_OPTIONS: '--max-old-space-size=512' };
const frameOf = (content) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`;

/** Answers the question "draw" with one event of 8 MB, and any other with the time, every 10 ms. */
async function startUpstream(tokens) {
  const server = createServer(async (request, response) => {
    const isLarge = (await json(request)).messages[0].content === 'draw';
    if (isLarge) response.write(frameOf('x'.repeat(8e6)));
    else
      for (let sent = 0; sent < tokens; sent++)
        await sleep(10).then(() => response.write(frameOf(`${performance.now()}`)));
    response.end('data: [DONE]\n\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Streams one user's answer from a relay with a 512 MB heap, while another user floods it. */
export async function streamBesideFlood(tokens) {
  const { url } = await serve({ models: { m: { url: await startUpstream(tokens) } } }, { env });
  const [greedy, quiet] = await Promise.all(
    ['greedy', 'quiet'].map(async (user) => (await tokenwire(['token', '--user', user], { env })).out.trim()),
  );
  const large = new RelayClient({ baseUrl: url, token: greedy }).ask('draw');
  await large.answer();
  const flood = launch(process.execPath, [
    join(ROOT, 'test/support/flood.js'),
    url,
    greedy,
    (await large.started).runId,
  ]);
  await until(() => flood.out, 'the flood to begin');

  const delays = [];
  let reconnects = -1;
  const run = new RelayClient({ baseUrl: url, token: quiet, retryForMs: 1 }).ask('q', {
    onConnection: () => reconnects++,
  });
  for await (const event of run) if (event.type === 'text') delays.push(performance.now() - Number(event.text));
  const metrics = await (await fetch(`${url}/metrics`)).text();
  await flood.kill();
  const residentBytes = Number(/^process_resident_memory_bytes (\d+)/m.exec(metrics)[1]);
  return { delays, reconnects, residentBytes, outcomes: JSON.parse(flood.out.trim().split('\n').at(-1)) };
}
