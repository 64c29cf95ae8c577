import { openRelay } from './relay.js';

const relay = await openRelay({ basePath: '/ai' });

async function handle(request) {
  const response = await relay.fetch(request, { user: request.headers.get('x-user') });
  response.headers.set('x-app', 'yes');
  return response;
}

export { handle as GET, handle as POST, handle as PATCH, handle as DELETE };
