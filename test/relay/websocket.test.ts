import { once } from 'node:events';
import { expect, test } from 'vitest';
import { until } from '../support/processes.js';
import { cleanUpAfterEach, numbered, SECRET, STALL, startRelay, tokenFor } from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';

cleanUpAfterEach();

test("carries many requests at once, as pushStream's messages with a cursor", async () => {
  const replies = ({ body }) => ({ script: [{ reasoning: 'hm' }, body.messages[0].content], intervalMs: 10 });
  const client = await openSocket((await startRelay({ replies })).url);
  for (const id of [1, 'b']) client.send(id, 'chat', { input: `q${id}`, session_id: `s${id}` });
  const [{ run_id }] = await Promise.all([client.last(1), client.last('b')]);
  const message = (seq, data) => ({ id: 1, code: 200, data, run_id, session_id: 's1', seq });
  expect(client.of(1)).toEqual([
    message(2, { text: '', reasonText: 'hm', ended: false }),
    message(3, { text: 'q1', reasonText: '', ended: false }),
    message(4, { ended: true }),
  ]);
  expect(client.textOf('b')).toBe('qb');
});

test('takes an id that is too long for an exact number', async () => {
  const client = await openSocket((await startRelay()).url);
  const nanoseconds = 1_736_000_000_000_000_000;
  client.send(nanoseconds, 'chat', { input: 'q' });
  expect(await client.last(nanoseconds)).toMatchObject({ code: 200, data: { ended: true } });
});

test('resumes on another socket, also at the very end', async () => {
  const { url, mock } = await startRelay({ script: numbered(30), intervalMs: 10 });
  const [first, second] = [await openSocket(url), await openSocket(url)];
  first.send(1, 'chat', { input: 'q' });
  await first.heard(1, '5词');
  first.socket.terminate();
  await once(first.socket, 'close');
  const { run_id, seq } = first.of(1).at(-1);
  second.send(1, 'resume', { run_id, after: seq });
  const end = await second.last(1);
  expect([first.textOf(1) + second.textOf(1), mock.requests.length]).toEqual([numbered(30).join(''), 1]);
  second.send(2, 'resume', { run_id, after: end.seq });
  expect(await second.last(2)).toEqual({ ...end, id: 2 });
});

test('aborts by the id of the request, even at once, or by the run', async () => {
  const { url, finished } = await startRelay(STALL);
  const client = await openSocket(url);
  client.send(1, 'chat', { input: 'q', session_id: 's' });
  client.send(1, 'abort');
  client.send(2, 'chat', { input: 'q', session_id: 's' });
  expect(await client.last(1)).toMatchObject({ code: 400, data: { code: 'aborted' } });
  client.send(3, 'abort', { run_id: (await client.heard(2, 'two')).run_id });
  expect([(await client.last(2)).code, (await client.last(3)).data]).toEqual([400, { ended: true }]);
  expect(finished.map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
});

test('renders code 5951 as a replacement', async () => {
  const client = await openSocket(
    (await startRelay({ fault: { kind: 'error', afterEvents: 1, code: 5951, message: 'spent' } })).url,
  );
  client.send(1, 'chat', { input: 'q' });
  await client.last(1);
  expect(client.of(1).slice(1)).toMatchObject([{ data: { text: 'spent', replace: true } }, { data: { ended: true } }]);
});

test('asks for a login when a token has expired, and keeps users apart', async () => {
  const client = await openSocket((await startRelay(STALL, { jwt: { secret: SECRET } })).url);
  client.send(1, 'chat', { input: 'q' }, await tokenFor('u', { exp: 1 }));
  expect(await client.last(1)).toEqual({ id: 1, code: 401, msg: 'The token has expired', command: 'user_login' });
  client.send(2, 'chat', { input: 'q' }, await tokenFor('u'));
  const { run_id } = await client.heard(2, 'two');
  for (const command of ['resume', 'abort']) {
    client.send(command, command, { run_id }, await tokenFor('other'));
    expect((await client.last(command)).data.code).toBe('not_found');
  }
});

test('answers a bad frame and a ping, pings, and refuses another origin', async () => {
  const { url } = await startRelay({}, { jwt: { secret: SECRET }, limits: { heartbeatMs: 20 } });
  const client = await openSocket(url);
  client.socket.send('not JSON');
  client.send(1, 'sing');
  client.send(2, 'ping');
  const replies = await Promise.all([null, 1, 2].map(client.last));
  expect(replies).toMatchObject([
    { code: 400 },
    { code: 400, msg: expect.stringContaining('command') },
    { data: { pong: true } },
  ]);
  await once(client.socket, 'ping');
  await expect(openSocket(url, { origin: 'https://site.example' })).rejects.toThrow('403');
});

test('a socket that does not read holds up neither its run nor its text', async () => {
  const script = Array.from({ length: 4000 }, (_, at) => `${at} ${'x'.repeat(3000)}`);
  const { url, finished } = await startRelay({ script });
  const client = await openSocket(url);
  client.send(1, 'chat', { input: 'q' });
  client.socket.pause();
  await until(() => finished[0], 'the run to end');
  client.socket.resume();
  await client.last(1);
  expect(client.textOf(1) === script.join('')).toBe(true);
});
