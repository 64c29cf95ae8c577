import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { openRelay, port } from './relay.js';

const relay = await openRelay({ basePath: '/ai' });
const app = new Hono()
  .use(async (context, next) => {
    await next();
    context.header('x-app', 'yes');
  })
  .all('/ai/*', ({ req }) => relay.fetch(req.raw, { user: req.header('x-user') }));
serve({ fetch: app.fetch, port, hostname: '127.0.0.1' });
