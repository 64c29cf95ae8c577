import { expect, test } from 'vitest';
import { decodeCapture } from '../../src/index.ts';
import { bytesOf, STOP, says, splittings } from '../support/streams.ts';

const HEAD = '\ufeffHTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\nx-request-id: 请求\r\n\r\n';

test('a capture gives the same events and lines however it is split', async () => {
  for (const chunks of splittings(bytesOf(`${HEAD + says('你', '好', '!')}data: {\n\n`))) {
    const seen = [];
    const report = await decodeCapture(chunks, { onEvent: ({ type }, line) => seen.push(`${type} ${line}`) });
    expect(seen).toEqual(['text 6', 'text 8', 'text 10', 'error 12']);
    expect(report).toMatchObject({ dialect: 'openai-chat', answer: { text: '你好!' }, error: { line: 12 } });
  }
});

test('the source is closed after the last event, and not read further', async () => {
  const steps = [];
  function* source() {
    try {
      yield bytesOf(says('a') + STOP);
      steps.push('read on');
    } finally {
      steps.push('closed');
    }
  }
  expect(await decodeCapture(source())).toMatchObject({ status: 200, error: undefined });
  expect(steps).toEqual(['closed']);
});
