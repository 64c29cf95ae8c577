import { expect, test } from 'vitest';
import { z } from 'zod';
import { readJsonFile } from '../../src/core/files.ts';
import { callback, firstIssue } from '../../src/core/validation.ts';

const read = (text) => readJsonFile('a.json', async () => new TextEncoder().encode(text));

test.each([
  '"key": SECRET,',
  '"key": \'SECRET\',',
  'key: "SECRET",',
  '"key" "SECRET",',
  '"key": "SECRET" "next": 1,',
  '"key": "SECRET,',
  '"key": "SECRET\\q",',
  '"key": "SECRET\\u12",',
  '"key": “SECRET”,',
  '"key": ["SECRET",],',
  '"key": ["SECRET"},',
  '"key": tru',
  '"key": NaN,',
  '"key": 01,',
  '"key": 1.',
  '"key": -',
  '"key": x at position 0,',
  '// SECRET',
  '"key": 1 } SECRET',
])('names the line of %j, and does not quote it', async (mistake) => {
  for (const ending of ['\n', '\r\n', '\r']) {
    for (const before of [0, 1, 7]) {
      const lines = ['{', ...Array(before).fill('"a": 1,'), mistake, '"z": 1', '}', ''];
      await expect(read(lines.join(ending))).rejects.toHaveProperty(
        'message',
        `a.json is not valid JSON at line ${before + 2}. JSON needs double quotes, and allows no comments or trailing commas.`,
      );
    }
  }
});

test.each([
  ['\n# a note\n{}', /at line 2\. JSON needs/],
  ['undefined', /at line 1\. JSON needs/],
  ['{\n"a": [\n1\n\n', /at line 3\. The file ends too soon/],
  ['{\n"a":', /at line 2\. The file ends too soon/],
  [' \n', /is empty/],
])('says what is wrong with the file %j', async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

const upstream = z.strictObject({ kind: z.enum(['a', 'b'], 'must be a or b').optional(), url: z.url('must be a URL') });
const model = z.union([callback(), upstream]);
const shapes = z.union([z.object({ x: z.int(), y: z.int(), z: z.int() }), z.object({ radius: z.int() })]);
const tagged = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('file') }),
]);

test.each([
  [model, { kind: 'c', url: 'http://localhost' }, 'm.kind must be a or b'],
  [model, {}, 'm.url must be a URL'],
  [model, { url: 'nowhere' }, 'm.url must be a URL'],
  [model, { url: 'http://localhost', urll: 1 }, 'm.urll is not a known field'],
  [model, 'name', 'm must be a function or an object'],
  [z.union([z.string(), model]), { kind: 1 }, 'm.kind must be a or b'],
  [z.union([z.string(), z.array(z.string())]), ['a', 1], 'm.1 must be a string'],
  [z.union([z.string(), z.array(z.string())]), 1, 'm must be a string or an array'],
  [z.union([z.string(), z.int()], 'must be a name'), true, 'm must be a name'],
  [shapes, { radius: 'wide' }, 'm.radius must be a number'],
  [tagged, { type: 'text' }, 'm.text is required'],
  [tagged, { type: 'other' }, expect.stringMatching(/^m\.type is not valid .*'text'/)],
  [callback(), 1, 'm must be a function'],
])('names the field that is wrong in a union: case %#', (type, m, message) => {
  const { error } = z.object({ m: type }).safeParse({ m }, { reportInput: true });
  expect(firstIssue(error.issues).message).toEqual(message);
});
