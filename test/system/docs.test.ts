import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, runToEnd } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

cleanUpAfterEach();

const PAGES = ['README.md', 'README.zh-CN.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }));

test("the docs' code and the examples type-check against the built package", async () => {
  // Inside the package, so that its name resolves through its exports.
  const folder = join(ROOT, 'dist/.docs');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const blocks = PAGES.flatMap(({ path, text }) =>
    [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
      `${path.replace('/', '-')}-${index}.ts`,
      code,
    ]),
  );
  for (const [name, code] of blocks) writeFileSync(join(folder, name), `${code}\nexport {};`);
  const peer = (name) => [join(ROOT, 'test/system/node_modules', name)];
  const compilerOptions = {
    noEmit: true,
    checkJs: true,
    noUnusedLocals: false,
    module: 'preserve',
    rootDir: ROOT,
    outDir: 'out',
    paths: {
      express: peer('@types/express'),
      fastify: peer('fastify/fastify.d.ts'),
      hono: peer('hono/dist/index.d.ts'),
      openai: peer('openai7/index.d.mts'),
      ai: peer('ai7'),
      '@ai-sdk/react': peer('@ai-sdk/react'),
    },
  };
  const config = {
    extends: join(ROOT, 'tsconfig.json'),
    compilerOptions,
    include: ['*.ts', join(ROOT, 'examples')],
    // The Next application is type-checked by its own build.
    exclude: [join(ROOT, 'examples/next-agent')],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  const { code, out } = await runToEnd(join(ROOT, 'node_modules/.bin/tsc'), ['--project', folder]);
  rmSync(folder, { recursive: true });
  expect([code, out]).toEqual([0, '']);
  expect(blocks.length).toBeGreaterThan(15);
});

test.each([
  ['cut-stream.js', /^truncated after "This answer never ?"\n$/],
  [
    'resume.js',
    /^I am tokenwire's demo model, not a real one\. \[left, and came back] This is question 1.*--model\.\n$/s,
  ],
  ['nl2sql.js', /bank\.deposits.*audit \d+ ms asked by local.*FROM deposits/s],
])('the example %s runs', async (name, output) => {
  expect(await runToEnd(process.execPath, [join(ROOT, 'examples', name)])).toEqual({
    code: 0,
    err: '',
    out: expect.stringMatching(output),
  });
});

test('every link between pages leads somewhere', () => {
  const slugsOf = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\d -]/gu, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap(({ path, text }) =>
    [...text.matchAll(/]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = join(ROOT, file ? join(dirname(path), file) : path);
      return existsSync(target) && (!anchor || slugsOf(target).includes(anchor)) ? [] : [`${path} ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
