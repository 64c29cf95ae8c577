import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';
import { describe, expect, test } from 'vitest';
import { later, launch, ROOT, runToEnd, scratchFolder, until } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

cleanUpAfterEach();

const INSTALLING = { timeout: 300_000 };
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const README = read('README.md');

/** The commands in each of a page's shell blocks, without their comments. */
const shellBlocksOf = (page) =>
  [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, code]) => code.replace(/ +#.*/g, ''));
const readmeBlock = (part) => shellBlocksOf(README).find((block) => block.includes(part));

/** A user's shell in a folder, with this major version of npm, and compilers that only fail. */
function shellWith(npmVersion) {
  const bin = scratchFolder();
  for (const name of ['npm', 'npx'])
    symlinkSync(join(ROOT, `test/system/node_modules/npm${npmVersion}/bin/${name}-cli.js`), join(bin, name));
  for (const name of ['cc', 'c++', 'gcc', 'g++', 'clang', 'clang++', 'make'])
    writeFileSync(join(bin, name), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  // `npm run` puts the checkout's own tools on the PATH, where a user would not have them.
  const folders = process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const npmSettings = Object.entries(process.env).filter(([name]) =>
    /^npm_config_(?:registry|cache|userconfig)$/i.test(name),
  );
  const env = { ...Object.fromEntries(npmSettings), PATH: [bin, ...folders].join(delimiter), NO_COLOR: '1' };
  return {
    async run(script, cwd, moreEnv = {}) {
      const { code, out, err } = await runToEnd('bash', ['-ec', script], { cwd, env: { ...env, ...moreEnv } });
      expect(code, out + err).toBe(0);
      return out;
    },
    /** Resolves the URL that the command listens on. */
    serve(command, cwd) {
      const running = launch('bash', ['-c', command], { cwd, env, detached: true });
      // The relay is a grandchild of npm, so the whole process group must go.
      later(() => running.child.exitCode ?? process.kill(-running.child.pid, 'SIGKILL'));
      const urlOf = () => {
        expect(running.child.exitCode, running.out + running.err).toBeNull();
        return /listening on (\S+)/.exec(running.out)?.[1];
      };
      return until(urlOf, command, INSTALLING.timeout);
    },
  };
}

/** The files that a commit of the working tree would hold, in a repository of their own. */
async function freshClone({ run }) {
  const folder = scratchFolder();
  for (const file of (await run('git ls-files -z --cached --others --exclude-standard', ROOT)).split('\0'))
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  await run('git init && git add . && git -c user.name=test -c user.email=test@localhost commit -m test', folder);
  return folder;
}

async function expectItServes({ run }, url, cwd) {
  const script = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text())[1];
  expect((await fetch(new URL(script, url))).headers.get('content-type')).toContain('javascript');
  expect(await run(readmeBlock('tokenwire ask'), cwd, { TOKENWIRE_URL: url })).toMatch(/demo model.*FROM "products"/s);
}

/** Every import from the package that the docs show, each in a module of its own. */
function importsInDocs() {
  const pages = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));
  const text = README + pages.map((name) => read(`docs/${name}`)).join('');
  return [...new Set(text.match(/^import \{[^}]+\} from 'tokenwire[^']*';/gm))];
}

describe.each([11, 12])('with npm %i, as the README says', (npmVersion) => {
  test('a fresh clone serves the page, and streams an answer and SQL', INSTALLING, async () => {
    const shell = shellWith(npmVersion);
    expect(await shell.run('npm --version', ROOT)).toMatch(new RegExp(`^${npmVersion}\\.`));
    const clone = await freshClone(shell);
    const [start] = readmeBlock('npm start').split('\n');
    await expectItServes(shell, await shell.serve(`${start} -- --port 0`, clone), clone);
  });

  test.each([
    ['a git URL', 'git+file:'],
    ['a tarball', '.tgz'],
  ])('installed from %s, it does so too, and has every name that the docs import', INSTALLING, async (_, mark) => {
    const shell = shellWith(npmVersion);
    const project = scratchFolder();
    writeFileSync(join(project, 'package.json'), '{"type": "module"}');
    await shell.run(readmeBlock(mark).replaceAll('/path/to/tokenwire', await freshClone(shell)), project);
    const [serve] = /npx tokenwire serve/.exec(README);
    const url = await shell.serve(`${serve} --port 0`, project);
    await expectItServes(shell, url, project);

    const runCode = (name, code) => {
      writeFileSync(join(project, name), code);
      return shell.run(`node ${name}`, project);
    };
    const example = /^```ts\n(.*?)^```/ms.exec(README)[1].replace('http://127.0.0.1:8000', url);
    expect(await runCode('example.ts', example)).toContain('演示模型');
    const blocking = `import { NL2SQLClientSync } from 'tokenwire/nl2sql/sync';
      console.log(new NL2SQLClientSync({ baseUrl: '${url}' }).generateSql({ userQuestion: '库存' }).sql);`;
    expect(await runCode('blocking.js', blocking)).toContain('FROM "products"');

    const imports = importsInDocs();
    expect(imports.length).toBeGreaterThan(10);
    for (const [index, line] of imports.entries()) writeFileSync(join(project, `import-${index}.ts`), line);
    await runCode('imports.js', imports.map((_, index) => `import './import-${index}.ts';`).join('\n'));
  });
});

test('both READMEs give the same commands', () => {
  const commandsOf = (page) => shellBlocksOf(page).map((block) => block.replace(/"[^"]*"/g, 'QUESTION'));
  expect(commandsOf(read('README.zh-CN.md'))).toEqual(commandsOf(README));
});

test.each(['.', 'bench', 'test/system', 'examples/next-agent'])('the lock file in %s names no registry', (folder) => {
  const { packages } = JSON.parse(read(`${folder}/package-lock.json`));
  expect(Object.values(packages).flatMap(({ resolved }) => resolved ?? [])).toEqual([]);
});

test('packing drops stale files from dist/, and publint and attw find nothing', INSTALLING, async () => {
  const shell = shellWith(12);
  const clone = await freshClone(shell);
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  for (const stale of ['gone.js', 'core/gone.d.ts', 'gone/deep/index.js', 'web/assets/gone.js']) {
    mkdirSync(dirname(join(clone, 'dist', stale)), { recursive: true });
    writeFileSync(join(clone, 'dist', stale), '');
  }
  const files = await shell.run('npm pack --silent >&2 && tar -tzf *.tgz', clone);
  expect(files).toContain('dist/web/index.html');
  expect(files).not.toContain('gone');
  await shell.run('node_modules/.bin/publint --strict *.tgz && node_modules/.bin/attw --profile esm-only *.tgz', clone);
});

test('the build refuses, in what goes to browsers, a feature that is too new and a file of the server', async () => {
  const shell = shellWith(12);
  const clone = await freshClone(shell);
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  const lines = [
    "export * from './core/exact-json.ts';",
    "export const newInLanguage = RegExp.escape('');",
    "export const newInDom = URL.parse('');",
    'export const ofNode = process.pid;',
  ];
  writeFileSync(join(clone, 'src/index.ts'), `${lines.join('\n')}\n${read('src/index.ts')}`);
  const complaints = await shell.run('! npm run build', clone);
  expect(complaints.match(/(?<=src\/index\.ts\()\d+/g)).toEqual(['1', '2', '3', '4']);
});

test('each browser bundle has no dependency, and is no larger than the manual says', async () => {
  const manual = read('docs/library.md');
  const { exports } = JSON.parse(read('package.json'));
  const rows = [...manual.matchAll(/^\| `(\*|\{ \w+ })` +\| `(tokenwire[\w/]*)` +\| ([\d.]+) kB/gm)];
  expect(rows.length).toBeGreaterThan(3);
  for (const [, names, from, stated] of rows) {
    const entry = join(scratchFolder(), 'entry.js');
    writeFileSync(entry, `export ${names} from '${join(ROOT, exports[from.replace('tokenwire', '.')].default)}';`);
    const rolldownOptions = { input: entry, preserveEntrySignatures: 'strict' };
    const { output } = await build({ configFile: false, logLevel: 'error', build: { write: false, rolldownOptions } });
    expect(output[0].moduleIds.filter((id) => id !== entry && !id.startsWith(join(ROOT, 'dist')))).toEqual([]);
    const kilobytes = gzipSync(output[0].code).length / 1000;
    expect(kilobytes, `${names} from ${from}`).toBeLessThanOrEqual(Number(stated));
    expect(kilobytes, `${names} from ${from}`).toBeGreaterThan(Number(stated) * 0.8);
  }
});
