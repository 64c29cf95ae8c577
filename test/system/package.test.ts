import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { cleanUp, ROOT, runToEnd, scratchFolder, startListener } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

const INSTALLING = { timeout: 600_000 };
const tool = (name) => join(ROOT, 'node_modules/.bin', name);
let tarball;
let env;

async function succeed(program, args, cwd) {
  const { code, out, err } = await runToEnd(program, args, { cwd, env });
  expect(code, out + err).toBe(0);
  return out;
}

/** SQLite's installer looks here before it downloads or compiles, which would take minutes for each install. */
function offerBuiltSqlite() {
  const [folder, sqlite] = [scratchFolder(), join(ROOT, 'node_modules/better-sqlite3')];
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  execFileSync('tar', ['-czf', join(folder, name), '-C', sqlite, 'build/Release/better_sqlite3.node']);
  return { npm_config_better_sqlite3_local_prebuilds: folder };
}

/** The files that a commit of the working tree would hold, in a repository of their own. */
async function cleanRepository() {
  const folder = scratchFolder();
  const files = (await succeed('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], ROOT)).split(
    '\0',
  );
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@localhost'];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'test']])
    await succeed('git', args, folder);
  return folder;
}

beforeAll(async () => {
  const npmSettings = Object.entries(process.env).filter(([name]) =>
    /^npm_config_(?:registry|nodedir|cache|userconfig)$/i.test(name),
  );
  env = { ...Object.fromEntries(npmSettings), ...offerBuiltSqlite(), NO_COLOR: '1' };
  const folder = scratchFolder();
  tarball = join(
    folder,
    (await succeed('npm', ['pack', '--silent', '--pack-destination', folder], ROOT)).trim().split('\n').at(-1),
  );
});
afterAll(() => cleanUp());
cleanUpAfterEach();

test('publint and attw find nothing', async () => {
  await succeed(tool('publint'), ['--strict', tarball], ROOT);
  await succeed(tool('attw'), ['--profile', 'esm-only', tarball], ROOT);
});

test.each([
  ['its tarball', async () => tarball],
  ['a git URL', async () => `git+file://${await cleanRepository()}`],
])('installed from %s, it serves the page and streams an answer and SQL', INSTALLING, async (_, source) => {
  const project = scratchFolder();
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  await succeed('npm', ['install', '--engine-strict', '--no-audit', await source()], project);
  const command = join(project, 'node_modules/.bin/tokenwire');
  const { url } = await startListener([command, 'serve', '--port', '0'], { cwd: project });

  const script = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text())[1];
  expect((await fetch(new URL(script, url))).headers.get('content-type')).toContain('javascript');
  expect(await succeed(command, ['ask', '--url', url, 'Hello'], project)).toContain('demo model');
  const program = `import { NL2SQLClientSync } from 'tokenwire/nl2sql/sync';
    console.log(new NL2SQLClientSync({ baseUrl: '${url}' }).generateSql({ userQuestion: '库存' }).sql);`;
  expect(await succeed(process.execPath, ['--input-type=module', '--eval', program], project)).toContain(
    'FROM "products"',
  );
});

test('each browser bundle has no dependency, and is no larger than the manual says', async () => {
  const manual = readFileSync(join(ROOT, 'docs/library.md'), 'utf8');
  const rows = [...manual.matchAll(/^\| `(\*|\{ \w+ })` +\| `(tokenwire[\w/]*)` +\| ([\d.]+) kB/gm)];
  expect(rows.length).toBeGreaterThan(3);
  for (const [, names, from, stated] of rows) {
    const entry = join(scratchFolder(), 'entry.js');
    writeFileSync(entry, `export ${names} from '${join(ROOT, 'dist', from.slice('tokenwire'.length), 'index.js')}';`);
    const rolldownOptions = { input: entry, preserveEntrySignatures: 'strict' };
    const { output } = await build({ configFile: false, logLevel: 'error', build: { write: false, rolldownOptions } });
    expect(output[0].moduleIds.filter((id) => id !== entry && !id.startsWith(join(ROOT, 'dist')))).toEqual([]);
    const kilobytes = gzipSync(output[0].code).length / 1000;
    expect(kilobytes, `${names} from ${from}`).toBeLessThanOrEqual(Number(stated));
    expect(kilobytes, `${names} from ${from}`).toBeGreaterThan(Number(stated) * 0.8);
  }
});
