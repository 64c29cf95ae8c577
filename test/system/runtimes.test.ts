import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram, ROOT, runToEnd } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

cleanUpAfterEach();

const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs');
const SUITES = ['run', 'test/library', 'test/corpus', '--reporter=dot'];

test.each([
  ['Deno', 'deno', ['run', '--allow-all', '--no-lock', VITEST, ...SUITES]],
  ['Bun', 'bun', ['--bun', VITEST, ...SUITES]],
  ['Chromium', 'node', [VITEST, 'run', '--config', 'test/system/chromium.config.ts', '--reporter=dot']],
])("the library's tests pass on %s", { timeout: 300_000 }, async (_, program, args) => {
  const { code, out, err } = await runToEnd(findProgram(program), args, {
    cwd: ROOT,
    env: { NO_COLOR: '1', DENO_NO_UPDATE_CHECK: '1' },
  });
  expect(code, out + err).toBe(0);
  expect(out).toMatch(/Tests +\d{3,} passed/);
});
