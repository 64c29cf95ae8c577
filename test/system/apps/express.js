import express from 'express';
import { openRelay, port } from './relay.js';

const relay = await openRelay({ authenticate: (request) => request.user });
express()
  .use(express.json({ limit: '16mb' }), (request, response, next) => {
    request.user = request.get('x-user');
    response.set('x-app', 'yes');
    next();
  })
  .use('/ai', relay.handle)
  .listen(port, '127.0.0.1');
