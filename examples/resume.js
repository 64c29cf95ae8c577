// A relay inside your own server, and a reader that leaves and comes back. Run: node examples/resume.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { RelayClient } from 'tokenwire';
import { createRelay } from 'tokenwire/server';

const relay = await createRelay({ store: ':memory:', logger: false });
const server = createServer(relay.handle).listen(0, '127.0.0.1');
await once(server, 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
const client = new RelayClient({ baseUrl: `http://127.0.0.1:${port}` });

const run = client.ask('What happens if I leave?');
let seen = 0;
for await (const event of run) {
  if (event.type === 'text') process.stdout.write(event.text);
  if (++seen === 10) break;
}
process.stdout.write(' [left, and came back]');

const { runId } = await run.started;
for await (const event of client.attach(runId, { after: seen })) {
  if (event.type === 'text') process.stdout.write(event.text);
}
console.log();

await relay.close();
server.close();
