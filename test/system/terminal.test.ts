import { expect, test } from 'vitest';
import { CLI, findProgram, launch, runToEnd, tokenwire, until } from '../support/processes.js';
import { cleanUpAfterEach, startRelay } from '../support/relay.ts';

cleanUpAfterEach();

const COMMANDS = ['serve', 'ask', 'sql', 'parse', 'mock', 'token'];
const HOSTILE = '\x1b]0;title\x07\x1b[2J\x9b31m';
const WITH_SAMPLE = { catalogs: [{ source: ':sample:' }] };

/** `script` gives the command a real terminal, to which its input is typed. */
function inTerminal(command, url) {
  const line = `exec '${process.execPath}' '${CLI}' ${command} --url ${url} orders`;
  return launch(findProgram('script'), ['-qec', line, '/dev/null'], {
    env: { TERM: 'xterm', FORCE_COLOR: '1', NO_COLOR: undefined },
  });
}

/** What is left once the product's own escape sequences are taken out. */
const shown = (output) => output.replace(/[^\n]*\x1b\[2K|\x1b\[22?m|\r(?=\n)/g, '');

test('ask shows that it waits, dims the reasoning, and obeys nothing from the model', async () => {
  const { url } = await startRelay({ script: [{ waitMs: 600 }, { reasoning: 'Hmm.' }, `Hi${HOSTILE}`] });
  const terminal = inTerminal('ask', url);
  expect(await terminal.exited).toBe(0);
  expect(terminal.out).toContain('Waiting for the model');
  expect(terminal.out).toContain('\x1b[2mHmm.\x1b[22m');
  expect(shown(terminal.out)).toMatch(/^Hmm\.\nHi␛]0;title␇␛\[2J\ufffd31m\nTo follow up, add: --session \S+\n$/);
});

test('sql shows each node, the tables and the SQL', async () => {
  const { url } = await startRelay({ script: ['SELECT * FROM orders', { waitMs: 50 }, ` -- ${HOSTILE}`] }, WITH_SAMPLE);
  const terminal = inTerminal('sql', url);
  expect(await terminal.exited).toBe(0);
  expect(shown(terminal.out)).toMatch(
    /^✓ get_rec_dataset \d+ ms\n {4}sample_shop\.orders\n[^\x1b]*✓ get_rec_dataset_info \d+ ms\nSELECT \* FROM orders -- ␛[^\x1b\x9b]*\n✓ generate_process \d+ ms\n$/,
  );
});

test.each(['ask', 'sql'])('Ctrl-C stops the run of %s', async (command) => {
  const { url, mock, finished } = await startRelay(
    {
      script: ['SELECT * ', 'FROM '],
      fault: { kind: 'stall', afterEvents: 2 },
    },
    WITH_SAMPLE,
  );
  const terminal = inTerminal(command, url);
  await until(() => terminal.out.includes('FROM'), 'the answer');
  terminal.child.stdin.write('\x03');
  expect([await terminal.exited, await mock.requests[0].closed]).toEqual([130, 'disconnected']);
  expect((await until(() => finished[0], 'the ending')).status).toBe('cancelled');
});

test.each(COMMANDS)('%s has help with an example, the version, and a code for a wrong call', async (command) => {
  const [help, version, wrong] = await Promise.all(
    ['--help', '--version', '--wrong'].map((flag) => tokenwire([command, flag])),
  );
  expect(help).toMatchObject({ code: 0, out: expect.stringMatching(new RegExp(`Example:\n.*tokenwire ${command}`)) });
  expect([version.code, version.out, wrong.code]).toEqual([0, expect.stringMatching(/^\d+\.\d+\.\d+\n$/), 2]);
});

test.each(['--help', 'token --user u', 'ask orders', 'sql orders'])('%s survives a closed pipe', async (command) => {
  const { url } = await startRelay({ script: 'SELECT * FROM orders' }, WITH_SAMPLE);
  const env = { TOKENWIRE_URL: url, TOKENWIRE_JWT_SECRET: 'x'.repeat(32) };
  const line = `set -o pipefail; '${process.execPath}' '${CLI}' ${command} | true`;
  expect(await runToEnd('bash', ['-c', line], { env })).toEqual({ code: 0, out: '', err: '' });
});
