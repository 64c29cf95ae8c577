import { once } from 'node:events';
import { WebSocket } from 'ws';
import { later, until } from './processes.js';

/** A client of `/ws` that keeps what it is sent. */
export async function openSocket(url, options = {}) {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/ws`, options);
  const messages = [];
  socket.on('message', (data) => messages.push(JSON.parse(data)));
  await once(socket, 'open');
  later(() => socket.terminate());
  const of = (id) => messages.filter((message) => message.id === id);
  const textOf = (id) =>
    of(id)
      .map(({ data }) => data?.text ?? '')
      .join('');
  return {
    socket,
    of,
    textOf,
    send: (id, command, data?, token?) => socket.send(JSON.stringify({ id, command, data, token })),
    heard: (id, text) => until(() => textOf(id).includes(text) && of(id).at(-1), `"${text}" on the socket`),
    last: (id) => until(() => of(id).find(({ data }) => data?.ended !== false), `the end of request ${id}`),
  };
}
