import Fastify from 'fastify';
import { openRelay, port } from './relay.js';

const relay = await openRelay({ basePath: '/ai' });
await Fastify()
  .addHook('onRequest', async (_, reply) => void reply.header('x-app', 'yes'))
  .all('/ai/*', async (request, reply) => relay.handle(request, reply, { user: request.headers['x-user'] }))
  .listen({ port, host: '127.0.0.1' });
