import { cpSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram, ROOT, runToEnd } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

cleanUpAfterEach();

const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs');
const SUITES = ['run', 'test/library', 'test/corpus', '--reporter=dot'];

/**
 * Vitest 5 imports `syncBuiltinESMExports` from `node:module`, which in Deno 2.8 has no such export. Only mocks of
 * Node's own modules need it, so Deno gets a copy of Vitest in which it does nothing.
 */
function vitestForDeno() {
  const copy = join(ROOT, 'node_modules/.cache/deno/node_modules/vitest');
  cpSync(join(ROOT, 'node_modules/vitest'), copy, { recursive: true });
  const theImport = /^(import \{.*), syncBuiltinESMExports( \}.*)$/m;
  for (const file of globSync(join(copy, 'dist/chunks/base.*.js')))
    writeFileSync(file, readFileSync(file, 'utf8').replace(theImport, '$1$2 const syncBuiltinESMExports = () => {};'));
  return join(copy, 'vitest.mjs');
}

test.each([
  ['Deno', 'deno', ['run', '--allow-all', '--no-lock', vitestForDeno(), ...SUITES]],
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
