import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { later, until } from '../../test/support/processes.js';
import { chatChunk, chatEnd } from '../decode/inputs.js';

const TOKENS_PER_SECOND = 30;
const TOKEN = /"(?:text|content|delta|msg)": ?" ?#(\d+)"/g;

/** The model and its readers in one process, so that one clock times each token from end to end. */
export async function startLoad() {
  const streams = [];
  const readers = [];
  const [beforeToken, afterToken] = chatChunk({ content: ' #N' }).split('N"');
  const server = createServer(async (incoming, response) => {
    const stream = streams[/stream (\d+)/.exec(await text(incoming))[1]];
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    // The NL2SQL door passes on only what follows this.
    response.write(chatChunk({ content: '```sql\nSELECT 1 --' }));
    stream.model = response;
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  later(() => server.close().closeAllConnections());
  let delays = [];

  function receive(stream, frames) {
    const now = performance.now();
    for (const [, number] of frames.matchAll(TOKEN)) {
      if (Number(number) !== stream.received) throw new Error('A token was lost or repeated');
      delays.push(now - stream.sentAt[stream.received++]);
    }
  }

  async function readEvents(url, body, stream) {
    const headers = { 'content-type': 'application/json', connection: 'keep-alive' };
    const method = body ? 'POST' : 'GET';
    const [response] = await once(
      request(url, { method, agent: false, headers }).end(JSON.stringify(body)),
      'response',
    );
    if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}`);
    stream.runId = response.headers['x-run-id'];
    let held = '';
    response.setEncoding('utf8').on('data', (chunk) => {
      const end = (held += chunk).lastIndexOf('\n') + 1;
      receive(stream, held.slice(0, end));
      held = held.slice(end);
    });
    await once(response, 'end');
  }

  async function readSocket(url, body, stream) {
    const socket = new WebSocket(url).on('open', () => socket.send(JSON.stringify(body)));
    socket.on('message', (data) => {
      const message = data.toString();
      receive(stream, message);
      if (!message.includes('"ended":false')) socket.close();
    });
    await once(socket, 'close');
  }

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,

    /** Opens streams, which stay silent until `speak`. */
    async open(url, count, bodyOf) {
      streams.length = 0;
      for (let index = 0; index < count; index++) {
        const stream = { sentAt: [], received: 0 };
        stream.done = (url.endsWith('/ws') ? readSocket : readEvents)(
          url,
          bodyOf(`stream ${streams.push(stream) - 1}`),
          stream,
        );
        if (index % 20 === 19) await sleep(20);
      }
      while (!streams.every(({ model }) => model)) await Promise.race([sleep(20), ...streams.map(({ done }) => done)]);
    },

    /** Has more readers follow the first stream. */
    async addReaders(count, urlOf) {
      const [first] = streams;
      await until(() => first.runId, 'the run');
      for (let index = 0; index < count; index++) {
        const reader = { sentAt: first.sentAt, received: 0 };
        reader.done = readEvents(urlOf(first.runId), undefined, reader);
        if (readers.push(reader) % 20 === 0) await until(() => reader.runId, 'a reader');
      }
      await until(() => readers.every(({ runId }) => runId), 'the readers');
    },

    /** Sends tokens, spread evenly over the streams, and resolves the delay of each that arrived meanwhile. */
    async speak(seconds) {
      delays = [];
      const [start, perMs] = [performance.now(), (streams.length * TOKENS_PER_SECOND) / 1000];
      for (let sent = 0; sent < perMs * seconds * 1000; await sleep(1)) {
        for (const due = (performance.now() - start) * perMs; sent < due; sent++) {
          const { model, sentAt } = streams[sent % streams.length];
          model.write(`${beforeToken}${sentAt.push(performance.now()) - 1}"${afterToken}`);
        }
      }
      return delays;
    },

    async finish() {
      for (const { model } of streams) model.end(chatEnd);
      const all = [...streams, ...readers];
      await Promise.all(all.map(({ done }) => done));
      if (all.some(({ sentAt, received }) => received !== sentAt.length))
        throw new Error('A stream lost its last tokens');
    },
  };
}
