import { type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

export function isWebSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === 'websocket';
}

/**
 * Node gives an `upgrade` listener every request that offers another protocol, as `curl --http2` and Java's client do
 * on each of theirs. This hands such a request back to the server's ordinary listeners.
 */
export function declineUpgrade(request: IncomingMessage): void {
  const socket = request.socket as Socket & { server: Server };
  const response = new ServerResponse(request);
  // The server no longer reads requests from this socket.
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  response.once('finish', () => socket.destroySoon());
  socket.on('error', () => {}).on('drain', () => response.emit('drain'));
  socket.on('end', () => socket.destroy());
  socket.server.emit('request', request, response);
}
