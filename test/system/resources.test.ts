import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { findProgram, later, scratchFolder, serve, until } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, errorOf, mockUpstream, numbered, readUpTo } from '../support/relay.ts';
import { failureOf } from '../support/streams.ts';

cleanUpAfterEach();

test('a full disk gives clear errors, and loses nothing that was delivered', async () => {
  const mock = await mockUpstream({ replies: [{ script: numbered(3000), intervalMs: 10 }, { script: 'again' }] });
  const folder = scratchFolder();
  // A small file system that only the relay sees, and that goes with it.
  const mount = `mount -t tmpfs -o size=16m tmpfs ${folder} && exec "$@"`;
  const wrapper = [findProgram('unshare'), '--map-root-user', '--mount', 'sh', '-c', mount, 'sh'];
  const relay = await serve(
    { store: `${folder}/a.db`, models: { m: { url: mock.url } }, limits: { leaseMs: 1500 } },
    { wrapper },
  );
  const { client, post, send } = callerOf(relay.url);
  const run = client.ask('q');
  const { runId } = await readUpTo(run, '20词');

  const ballast = `/proc/${relay.child.pid}/root${folder}/ballast`;
  expect(() => writeFileSync(ballast, Buffer.alloc(16 * 2 ** 20))).toThrow('ENOSPC');
  await until(async () => (await send('GET', '/readyz')).status === 503, 'readiness to fail');
  expect(await errorOf(post({ input: 'q' }))).toMatchObject({
    status: 503,
    message: expect.stringContaining('disk space'),
  });
  const error = await failureOf(run.answer());
  expect(error).toMatchObject({ code: 'interrupted', message: expect.stringContaining('disk is full') });

  rmSync(ballast);
  expect((await failureOf(client.attach(runId).answer())).partial.text).toBe(error.partial.text);
  expect((await client.ask('q').answer()).text).toBe('again');
});

test('readers that never read leave memory flat', async () => {
  const script = [{ waitMs: 500 }, ...Array.from({ length: 15_000 }, (_, at) => `${at} ${'x'.repeat(1000)}`)];
  const mock = await mockUpstream({ script });
  const relay = await serve(
    { models: { m: { url: mock.url } } },
    { env: { NODE_OPTIONS: '--max-old-space-size=160' } },
  );
  const { client } = callerOf(relay.url);
  const run = client.ask('q');
  const { runId } = await run.started;
  // Queues for these would take 4.5 GB, and a copy of one burst for each 600 MB.
  for (let count = 0; count < 300; count++) {
    const socket = connect(new URL(relay.url).port, '127.0.0.1').pause();
    later(() => socket.destroy());
    await once(socket, 'connect');
    socket.write(`GET /v1/runs/${runId}/events HTTP/1.1\r\nHost: localhost\r\n\r\n`);
  }
  expect((await run.answer()).text.length).toBe(script.slice(1).join('').length);
  const metrics = await (await fetch(`${relay.url}/metrics`)).text();
  expect(metrics).toContain('tokenwire_readers 300\n');
  expect(Number(/held_bytes{direction="outgoing"} (\d+)/.exec(metrics)[1])).toBeLessThan(300 * 300_000);
  // With no reader at all, this answer takes the process to about 340 MiB.
  expect(Number(/process_resident_memory_bytes (\d+)/.exec(metrics)[1])).toBeLessThan(550 * 2 ** 20);
});
