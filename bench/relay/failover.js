import { setTimeout as sleep } from 'node:timers/promises';
import { RelayClient } from '../../dist/index.js';
import { startMock } from '../../dist/testing/index.js';
import { later, serve, until } from '../../test/support/processes.js';
import { percentile, table } from '../report.js';

/** Two instances on PostgreSQL, with the default lease. */
export async function benchFailover(postgres) {
  const mock = await startMock({ fault: { kind: 'stall', afterEvents: 2 } });
  later(mock.close);
  const settings = { store: await postgres.createDatabase(), models: { bench: { url: mock.url } } };
  const instances = [await serve(settings), await serve(settings)];
  const [owner, other] = instances.map(({ url }) => new RelayClient({ baseUrl: url }));

  async function startRun() {
    const index = mock.requests.length;
    const run = owner.ask('Hello');
    const { runId } = await run.started;
    const { closed } = await until(() => mock.requests[index], 'the upstream request');
    await sleep(20);
    run.close();
    return { runId, closed };
  }

  async function timeStops(client) {
    const times = [];
    for (let count = 0; count < 100; count++) {
      const { runId, closed } = await startRun();
      const start = performance.now();
      await Promise.all([client.stop(runId), closed.then(() => times.push(performance.now() - start))]);
    }
    return [0.5, 0.99].map((share) => `${percentile(times, share).toFixed(1)} ms`);
  }

  const rows = [
    ['Stop to upstream close, on the owner', ...(await timeStops(owner))],
    ['Stop to upstream close, through the other instance', ...(await timeStops(other))],
  ];
  const following = other.attach((await startRun()).runId).answer();
  const start = performance.now();
  await instances[0].kill('SIGKILL');
  const { code } = await following.catch((error) => error);
  if (code !== 'interrupted') throw new Error('The run of a crashed instance was not closed out');
  rows.push(['kill -9 to a reader being told, once', `${((performance.now() - start) / 1000).toFixed(1)} s`, '']);
  table('Stop and crash, two instances on PostgreSQL', ['', 'Median', 'Worst of 100'], rows);
}
