import { once } from 'node:events';
import { request } from 'node:http';
import { pipeline } from 'node:stream';
import { constants, createBrotliCompress, createGzip } from 'node:zlib';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { cleanUp, ROOT, runToEnd, serve, until } from '../support/processes.js';
import { callerOf, errorOf, listen, mockUpstream, readEvents, STALL, times } from '../support/relay.ts';
import { openSocket } from '../support/socket.ts';
import { chat, frame, says } from '../support/streams.ts';

const CAPPED = { env: { NODE_OPTIONS: '--max-old-space-size=160' } };
const MAX_REQUEST_BYTES = 16 * 2 ** 20;
const MAX_READERS = 50;
const FILLER = 'x'.repeat(2 ** 16);
const COMPRESSORS = {
  gzip: () => createGzip({ level: 1 }),
  br: () => createBrotliCompress({ params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
};

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const call = (index, body) => chat({ tool_calls: [{ index, function: body }] });
const newCalls = (body) => (round) => times(500, (at) => call(500 * round + at, body)).join('');

function* endless({ head = '', piece }) {
  yield head;
  for (let round = 0; ; round++) yield typeof piece === 'string' ? piece : piece(round);
}

// One relay with the default sizes takes them all in turn, so that what each leaves behind adds up.
let relay;
let answerUpstream;

beforeAll(async () => {
  const models = {
    sound: { url: (await mockUpstream({ script: 'fine' })).url },
    stalled: { url: (await mockUpstream(STALL)).url },
    wild: { url: await listen((_, response) => answerUpstream(response)) },
  };
  relay = callerOf((await serve({ models, limits: { maxReadersPerRun: MAX_READERS } }, CAPPED)).url);
});
afterEach(async () => {
  expect((await readEvents(await relay.post({ input: 'q' }))).at(-1).type, 'The relay serves on').toBe('finish');
});
afterAll(() => cleanUp());

test.each([
  ['an endless line', { head: 'data: ', piece: FILLER }],
  ['an endless event', { piece: `data: ${FILLER}\n` }],
  ['an endless unstreamed reply', { head: '{\n', piece: `"a": "${FILLER}",\n` }],
  ['an endless answer', { piece: says(FILLER) }],
  ['endless arguments', { head: call(0, { name: 'f' }), piece: call(0, { arguments: FILLER }) }],
  ['endless empty tool calls', { piece: newCalls({ name: 'f' }) }],
  ['endless small tool calls', { piece: newCalls({ name: 'f', arguments: '1' }) }],
  ['endless unknown events', { head: says('a'), piece: frame(FILLER, 'unknown') }],
  ['an endless line in gzip', { head: 'data: ', piece: FILLER, encoding: 'gzip' }],
  ['an endless answer in Brotli', { piece: says(FILLER), encoding: 'br' }],
  ['deep nesting', { head: says('a'), piece: frame(`{"a":${nested(100_000)}}`) }],
  ['a payload of millions of arrays', { piece: frame(`{"a":${nested(8e6)}}`) }],
  ['endless short lines of data', { piece: 'data: xxx\n'.repeat(8000) }],
  ['endless short lines of JSON', { head: '{"a": [\n', piece: '1,\n'.repeat(8000) }],
  ['an endless name', { head: call(0, { name: 'f' }), piece: call(0, { name: FILLER }) }],
  ['an endless error', { piece: FILLER, status: 500, code: 'provider' }],
])('an upstream that sends %s is hung up on, and its run fails', async (_, reply) => {
  const { status = 200, encoding, code = 'too_large' } = reply;
  const hungUp = new Promise((resolve) => {
    answerUpstream = (response) => {
      response.writeHead(status, encoding && { 'content-encoding': encoding });
      pipeline(endless(reply), ...(encoding ? [COMPRESSORS[encoding]()] : []), response, resolve);
    };
  });
  const events = await readEvents(await relay.post({ input: 'q', model: 'wild' }));
  expect(events.at(-1)).toMatchObject({ type: 'error', error: { code } });
  expect((await relay.client.run(events[0].runId)).status).toBe('failed');
  await hungUp;
});

test.each(['/v1/runs', '/chat/stream', '/v1/chat/completions', '/api/chat'])(
  '%s refuses a body at the limit, before its end',
  async (path) => {
    const sending = request(relay.url + path, { method: 'POST' });
    sending.write(Buffer.alloc(MAX_REQUEST_BYTES + 1));
    expect((await once(sending, 'response'))[0].statusCode).toBe(413);
    sending.destroy();
  },
);

test.each([
  ['arrays', `[${'[],'.repeat(5e6)}[]]`],
  ['objects', `[${'{},'.repeat(5e6)}{}]`],
])('a request of millions of %s is refused', async (_, tools) => {
  expect(await errorOf(relay.post(`{"input":"q","tools":${tools}}`))).toMatchObject({
    status: 413,
    message: expect.stringContaining('1000000 values'),
  });
});

test.each([100_000, 8e6])('a request nested %i deep is refused', async (depth) => {
  expect(await errorOf(relay.post(`{"input":"q","tools":${nested(depth)}}`))).toMatchObject({
    status: 400,
    message: expect.stringContaining('256 levels'),
  });
});

test.each([1, 1000])('a WebSocket message past the limit, in %i frames, closes its socket', async (frames) => {
  const { socket } = await openSocket(relay.url);
  const payload = Buffer.alloc(Math.ceil((MAX_REQUEST_BYTES + 1) / frames));
  for (let count = 0; count < frames; count++) socket.send(payload, { fin: false });
  expect((await once(socket, 'close'))[0]).toBe(1009);
});

/** Sends requests in one write, so that the relay gets them all at once, and counts their first replies by code. */
async function burst(count, command, data) {
  let connection;
  const finishRequest = (upgrade) => upgrade.on('socket', (socket) => (connection = socket)).end();
  const { send, of } = await openSocket(relay.url, { finishRequest });
  connection.cork();
  for (let id = 0; id < count; id++) send(id, command, data);
  connection.uncork();
  await until(() => times(count, of).every(([reply]) => reply), 'a reply to each');
  const codes = {};
  for (const [{ code }] of times(count, of)) codes[code] = (codes[code] ?? 0) + 1;
  return codes;
}

test('readers that come at once are held to the limit of their run', async () => {
  const { runId } = await relay.client.ask('q', { model: 'stalled' }).started;
  expect(await burst(200, 'resume', { run_id: runId })).toEqual({ 200: MAX_READERS - 1, 429: 201 - MAX_READERS });
  expect(await errorOf(relay.events(runId))).toMatchObject({ status: 429, code: 'too_many_readers' });
  await relay.client.stop(runId);
});

test('requests that come at once are held to the limit of their socket', async () => {
  expect(await burst(300, 'chat', { input: 'q', model: 'stalled' })).toEqual({ 200: 256, 429: 44 });
});

test.each([
  ['maxEventSize', FILLER],
  ['maxAnswerSize', says(FILLER)],
])('the library stops an endless stream at its default %s', async (limit, piece) => {
  const script = `
    import { readStream } from 'tokenwire';
    const piece = new TextEncoder().encode(${JSON.stringify(piece)});
    const stream = readStream(new ReadableStream({ pull: (controller) => controller.enqueue(piece) }));
    await stream.answer().catch(({ code, message }) => console.log(code, message));`;
  const env = { NODE_OPTIONS: '--max-old-space-size=400' };
  const { out } = await runToEnd(process.execPath, ['--input-type=module'], { input: script, cwd: ROOT, env });
  expect(out).toMatch(new RegExp(`^too_large .*${limit}`));
});
