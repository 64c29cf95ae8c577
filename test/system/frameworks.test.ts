import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import Fastify from 'fastify';
import { expect, test } from 'vitest';
import { mountRelay, saying } from '../support/mounted.ts';
import { findProgram, later, ROOT, scratchFolder } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, errorOf } from '../support/relay.ts';
import { expectMounted, startApp } from './mounted.ts';

cleanUpAfterEach();

/** A project that has the built package and the frameworks. */
function project() {
  const cwd = scratchFolder();
  cpSync(join(ROOT, 'test/system/apps'), cwd, { recursive: true });
  cpSync(join(ROOT, 'test/system/package.json'), join(cwd, 'package.json'));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/tokenwire'));
  for (const name of ['express', 'fastify', 'hono', '@hono'])
    symlinkSync(join(ROOT, 'test/system/node_modules', name), join(cwd, 'node_modules', name));
  return cwd;
}

test.each(['express', 'fastify', 'hono'])('the relay works inside %s', async (name) => {
  await expectMounted(await startApp(process.execPath, [`${name}.js`], { cwd: project() }));
});

test('the relay works on Deno', async () => {
  const args = ['run', '--allow-all', '--no-lock', 'deno.js'];
  await expectMounted(
    await startApp(findProgram('deno'), args, { cwd: project(), env: { DENO_NO_UPDATE_CHECK: '1' } }),
  );
});

test("relay.handle is a Fastify handler as it is, keeps the relay's limit, and explains a body kept from it", async () => {
  const { relay } = await mountRelay({ models: { main: saying('a') }, limits: { maxRequestBytes: 100 } });
  const app = Fastify({ forceCloseConnections: true })
    .all('/v1/*', relay.handle)
    .post('/api/chat', (request, reply) => relay.handle(request.raw, reply.hijack().raw));
  later(() => app.close());
  const { post, send, client } = callerOf(await app.listen({ port: 0, host: '127.0.0.1' }));
  const json = { 'content-type': 'application/json' };
  expect((await client.ask('q').answer()).text).toBe('a');
  // Fastify gives a body of the type text/plain as a string.
  expect((await post({ input: 'q' })).status).toBe(200);
  expect(await errorOf(post({ input: 'q'.repeat(100) }, json))).toMatchObject({ status: 413, code: 'too_large' });
  expect(await (await send('POST', '/api/chat', {}, json)).text()).toContain('in Fastify its own request and reply');
});
