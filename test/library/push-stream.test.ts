import { describe, expect, test, vi } from 'vitest';
import { pushStream, readStream } from '../../src/index.ts';
import { chat, frame, respond, STOP, says } from '../support/streams.ts';

const ANSWER = [chat({ reasoning_content: 'hm' }), says('a', 'b'), STOP];
const QUOTA = [says('a'), frame({ error: { code: '5951', message: '额度用完' } })];
const END = { id: 7, code: 200, data: { ended: true } };
const piece = (text, reasonText = '') => ({ id: 7, code: 200, data: { text, reasonText, ended: false } });

async function push(response, options = {}) {
  const [sent, dialogs, reports] = [[], [], []];
  const result = await pushStream(readStream(response, { idleTimeoutMs: 50 }), {
    id: 7,
    send: (message) => sent.push(message),
    onDialog: (record) => dialogs.push(record),
    reportDataReflow: (record) => reports.push(record),
    ...options,
  });
  expect(dialogs).toHaveLength(1);
  expect(reports).toEqual(dialogs);
  return { sent, result, dialog: dialogs[0] };
}

describe('a finished answer', () => {
  const pieces = [piece('', 'hm'), piece('a'), piece('b')];

  test.each([
    [{}, [...pieces, END], {}],
    [{ noEnded: true }, pieces, {}],
    [{ isStreamResolve: true }, [...pieces, END], {}],
    [{ isStreamResolve: 'with-merged-content' }, [...pieces, END], { reasonContent: 'hm', content: 'ab' }],
    [{ unstream: true, isStreamResolve: 'with-merged-content' }, [END], 'ab'],
    [{ unstream: true, noEnded: true }, [], 'ab'],
  ])('with %j', async (options, sent, result) => {
    const dialog = { reasonContent: 'hm', content: 'ab', error: undefined };
    expect(await push(respond(ANSWER), options)).toEqual({ sent, result, dialog });
  });

  test('may be a JSON reply', async () => {
    expect((await push(respond(['{"resCode":"0","data":"whole"}']))).sent).toEqual([piece('whole'), END]);
  });
});

test('code 5951 replaces the text and ends as a success', async () => {
  const replace = { id: 7, code: 200, data: { text: '额度用完', replace: true, errorCode: '5951', ended: false } };
  expect((await push(respond(QUOTA))).sent).toEqual([piece('a'), replace, END]);
  expect(await push(respond(QUOTA), { unstream: true })).toMatchObject({ sent: [END], result: '额度用完' });
});

test.each([
  ['an error in band', () => respond([frame({ error: { code: 'E1', message: 'boom' } })]), 400, 'E1'],
  ['a cut', () => respond([]), 400, 'truncated'],
  ['silence', () => respond([], { end: 'hang' }), 504, 'timeout'],
  ['HTTP 429', () => respond([], { status: 429 }), 429, 'rate_limited'],
])('%s is an error message with no end after it', async (_, response, code, reason) => {
  const { sent, result, dialog } = await push(response(), { unstream: true });
  const { message } = dialog.error;
  expect([sent, result]).toEqual([[{ id: 7, code, msg: message, data: { code: reason, message } }], {}]);
});

test.each([
  ['HTTP 401', () => respond(['{"message":"expired"}'], { status: 401 })],
  ['code 5020', () => respond(['{"code":5020,"msg":"expired"}'])],
])('%s asks for a new login', async (_, response) => {
  expect((await push(response())).sent).toEqual([{ id: 7, code: 401, msg: 'expired', command: 'user_login' }]);
});

test('a send that fails closes the stream and is still recorded', async () => {
  const response = respond(ANSWER);
  const onDialog = vi.fn();
  const send = () => Promise.reject(new Error('socket closed'));
  await expect(pushStream(response, { id: 7, send, onDialog })).rejects.toThrow('socket closed');
  expect(response.state).toEqual({ reads: 1, isCancelled: true });
  expect(onDialog.mock.calls).toMatchObject([[{ reasonContent: 'hm', error: { code: 'aborted' } }]]);
});
