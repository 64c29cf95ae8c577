// Usage: node peer.js pipe|parse|resumable UPSTREAM_URL [REDIS_URL]
import { randomUUID } from 'node:crypto';
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';

const [kind, upstream, redisUrl] = process.argv.slice(2);
const HEADERS = { 'content-type': 'text/event-stream' };

async function framesFrom(body, onFrame) {
  const { createParser } = await import('eventsource-parser');
  const parser = createParser({
    onEvent({ data }) {
      const piece = data === '[DONE]' ? undefined : JSON.parse(data).choices[0]?.delta.content;
      if (piece) onFrame(`data: ${JSON.stringify({ text: piece })}\n\n`);
    },
  });
  const utf8 = new TextDecoder();
  const response = await fetch(upstream, { method: 'POST', body });
  for await (const chunk of response.body) parser.feed(utf8.decode(chunk, { stream: true }));
}

const PEERS = {
  pipe: () => (incoming, response) => {
    incoming.pipe(request(upstream, { method: 'POST' }, (reply) => reply.pipe(response.writeHead(200, HEADERS))));
  },
  parse: () => async (incoming, response) => {
    const body = await text(incoming);
    response.writeHead(200, HEADERS);
    await framesFrom(body, (frame) => response.write(frame));
    response.end();
  },
  async resumable() {
    const [{ createResumableStreamContext }, { createClient }] = await Promise.all([
      import('resumable-stream'),
      import('redis'),
    ]);
    const [publisher, subscriber] = await Promise.all([1, 2].map(() => createClient({ url: redisUrl }).connect()));
    const context = createResumableStreamContext({ waitUntil: null, publisher, subscriber });
    return async (incoming, response) => {
      const body = await text(incoming);
      const start = (controller) =>
        void framesFrom(body, (frame) => controller.enqueue(frame)).then(() => controller.close());
      const stream = await context.createNewResumableStream(randomUUID(), () => new ReadableStream({ start }));
      response.writeHead(200, HEADERS);
      for await (const frame of stream) response.write(frame);
      response.end();
    };
  },
};

const server = createServer(await PEERS[kind]()).listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
