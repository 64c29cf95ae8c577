import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, test } from 'vitest';
import { later, scratchFile, serve } from '../support/processes.js';
import { callerOf, cleanUpAfterEach, readUpTo, times } from '../support/relay.ts';
import { STOP, says } from '../support/streams.ts';

cleanUpAfterEach();

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => void server.close());
  return server.address().port;
}

test.each([
  ['directly', '127.0.0.1'],
  ['through a proxy', 'model.invalid'],
])('%s to an upstream that offers HTTP/2, one dropped connection cuts one answer', async (_, host) => {
  const [key, cert] = [scratchFile('key.pem'), scratchFile('cert.pem')];
  const flags = 'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:model.invalid';
  execFileSync('openssl', [...flags.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const [responses, sockets] = [[], []];
  const tls = { key: readFileSync(key), cert: readFileSync(cert), allowHTTP1: true };
  const upstream = createSecureServer(tls, (_request, response) => {
    responses.push(response);
    response.write(says('first'));
  }).on('secureConnection', (socket) => sockets.push(socket));
  const port = await portOf(upstream);
  const proxy = createServer().on('connect', (_request, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  const env = { NODE_EXTRA_CA_CERTS: cert, https_proxy: `http://127.0.0.1:${await portOf(proxy)}`, no_proxy: '' };
  const { client } = callerOf((await serve({ models: { m: { url: `https://${host}:${port}/v1` } } }, { env })).url);

  const runs = [];
  while (runs.length < 5) {
    runs.push(client.ask('q'));
    await readUpTo(runs.at(-1), 'first');
  }
  sockets[0].destroy();
  for (const response of responses.slice(1)) response.end(STOP);
  const endings = runs.map((run) =>
    run.answer().then(
      ({ finishReason }) => finishReason,
      ({ code }) => code,
    ),
  );
  expect(await Promise.all(endings)).toEqual(['truncated', ...times(4, () => 'stop')]);
});
