// Run as `node flood.js URL TOKEN RUN_ID`: does to a relay, until it is killed, all that one greedy user can.
// The run must hold a large event. It prints a line of JSON with the count of each outcome as it begins, and every second.
import { connect } from 'node:net';
import { setPriority } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';

const [url, token, runId] = process.argv.slice(2);
const LIFETIME_MS = 120_000;
const UPLOAD = Buffer.from(JSON.stringify({ input: 'x'.repeat(15e6) }));
const BAD_LISTS = [2_000_000, 900_000].map((items) => Buffer.from(`{"messages":[${'1,'.repeat(items)}1]}`));
const MANY_NAMES = Buffer.from(`{"id":1,${Array.from({ length: 1_400_000 }, (_, at) => `"${at.toString(36)}_":0`)}}`);

const outcomes = {};
const count = (what) => (outcomes[what] = (outcomes[what] ?? 0) + 1);

/** Sends a request, reads only its status, and resolves when it is refused or dropped. */
function stall(name, line, body, declaredLength = body?.length) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  const length = body ? `Content-Length: ${declaredLength}\r\n` : '';
  socket.write(`${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${length}\r\n`);
  if (body) socket.write(body);
  socket.once('data', (head) => {
    const status = head.toString('latin1', 9, 12);
    count(`${name} ${status}`);
    socket.pause();
    // A paused socket does not notice that it has been closed.
    setTimeout(() => socket.destroy(), status === '200' ? 8000 : 0);
  });
  return new Promise((resolve) => socket.once('close', resolve));
}

function sendWithoutToken() {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/ws`, { generateMask: (mask) => mask.fill(0) });
  socket.on('open', () => socket.send(MANY_NAMES, { binary: false })).on('error', () => {});
  socket.on('message', (reply) => socket.close(1000, String(JSON.parse(reply).code)));
  return new Promise((resolve) => socket.once('close', (code) => resolve(count(`frame ${code}`))));
}

const WAYS = [
  [60, () => stall('upload', 'POST /v1/runs', UPLOAD.subarray(0, -1), UPLOAD.length)],
  [60, () => stall('reader', `GET /v1/runs/${runId}/events`)],
  [60, () => stall('answer', `GET /v1/runs/${runId}`)],
  [8, sendWithoutToken],
  ...BAD_LISTS.map((body) => [2, () => stall('list', 'POST /v1/runs', body)]),
];

// A real client has processors of its own, and does not take the relay's.
setPriority(19);
console.log('{}');
for (const [clients, go] of WAYS) {
  for (let client = 0; client < clients; client++) {
    void (async () => {
      for (;;) await go().then(() => sleep(2000));
    })();
  }
}
setInterval(() => console.log(JSON.stringify(outcomes)), 1000);
setTimeout(() => process.exit(), LIFETIME_MS);
