import { openRelay, port } from './relay.js';

const relay = await openRelay({ basePath: '/ai' });
Deno.serve({ port, hostname: '127.0.0.1' }, async (request) => {
  const response = await relay.fetch(request, { user: request.headers.get('x-user') });
  response.headers.set('x-app', 'yes');
  return response;
});
