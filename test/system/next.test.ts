import { appendFileSync, cpSync, globSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  checkpoint,
  freePort,
  launch,
  ROOT,
  runToEnd,
  scratchFolder,
  until,
  untilListening,
} from '../support/processes.js';
import { expectMounted, startApp } from './mounted.ts';
import { openPage, useBrowser } from './page.ts';

useBrowser();

const SLOW_MS = 400_000;
const EXAMPLE = join(ROOT, 'examples/next-agent');
const NEXT = 'node_modules/next/dist/bin/next';
const env = { NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' };
let cwd;

async function run(program, ...args) {
  const npmSettings = Object.entries(process.env).filter(([name]) =>
    /^npm_config_(?:registry|cache|userconfig)$/i.test(name),
  );
  // Vitest sets NODE_ENV, which Next must choose by itself.
  const { code, out, err } = await runToEnd(program, args, {
    cwd,
    env: { ...Object.fromEntries(npmSettings), ...env, NODE_ENV: undefined, SETTINGS: '{}' },
  });
  expect(code, out + err).toBe(0);
  return out + err;
}
const next = (command) => [
  process.execPath,
  [NEXT, command, '--hostname', '127.0.0.1'],
  { cwd, env: { ...env, NODE_ENV: undefined } },
];

// The example as its README installs it, with one more route for what every framework is tested for.
let undo;
beforeAll(async () => {
  undo = checkpoint();
  cwd = scratchFolder();
  const isSource = (path) => !/^(?:node_modules|\.next|tokenwire\.db.*)$/.test(basename(path));
  cpSync(EXAMPLE, cwd, { recursive: true, filter: isSource });
  mkdirSync(join(cwd, 'app/ai/[[...path]]'), { recursive: true });
  cpSync(join(ROOT, 'test/system/apps/next-route.js'), join(cwd, 'app/ai/[[...path]]/route.js'));
  cpSync(join(ROOT, 'test/system/apps/relay.js'), join(cwd, 'app/ai/[[...path]]/relay.js'));
  await run('npm', 'pack', '--ignore-scripts', ROOT);
  await run('npm', 'ci', '--include=dev');
  await run('npm', 'install', '--no-save', `./${globSync('tokenwire-*.tgz', { cwd })[0]}`);
  expect(await run('npm', 'run', 'build')).not.toMatch(/warning/i);
  expect(globSync('tokenwire.db*', { cwd })).toEqual([]);
}, SLOW_MS);
afterAll(() => undo());

test("the example's server side is under 30 lines", () => {
  expect(readFileSync(join(EXAMPLE, 'app/api/chat/[[...path]]/route.ts'), 'utf8').split('\n').length).toBeLessThan(30);
});

test("the example's agent goes on through a reload and a restart, and calls nothing twice", async () => {
  const port = await freePort();
  const [program, args, options] = next('start');
  const start = async () => {
    const server = launch(program, [...args, '--port', String(port)], options);
    await untilListening(port);
    return server;
  };
  const first = await start();
  const page = await openPage(`http://127.0.0.1:${port}`);
  page.setDefaultTimeout(30_000);
  const shown = () => page.locator('main[aria-busy=false]:has(button:text("Approve"))').innerText();
  await page.getByText('Send').click();
  await page.getByText('There is no forecast').waitFor();
  await page.reload();
  const resumed = await shown();
  expect(resumed.replace(/\s+/g, ' ')).toMatch(
    /^You Get me to Lyon Agent Let me look up the trains and the weather\. findTrain output-available 09:00 to Lyon getWeather output-error .* Timetable .*There is no forecast, [^:]+: the answer goes on where it was\. bookTrain approval-requested/,
  );
  expect(resumed.match(/Calls in this step/g)).toHaveLength(2);

  await first.kill();
  const second = await start();
  await page.reload();
  await expect.poll(shown, { timeout: 30_000 }).toBe(resumed);
  await page.getByText('Approve').click();
  await page.getByText('Your seat is booked.').waitFor();
  expect(await page.locator('article').count()).toBe(2);
  const calls = (first.out + second.out).match(/(?<=^Called )\w+/gm);
  expect(calls.sort()).toEqual(['bookTrain', 'findTrain', 'getWeather', 'model', 'model', 'model']);
});

test('the relay works inside next start', async () => {
  await expectMounted(await startApp(...next('start')));
});

test('the relay works inside next dev, and a run outlives a reload of its route', { timeout: SLOW_MS }, async () => {
  const [program, args, options] = next('dev');
  // It serves from a child process, which it ends only when it is asked to stop.
  const app = await startApp(program, args, { ...options, killSignal: 'SIGTERM' });
  await expectMounted(app);
  const stream = app.client.ask('stall');
  const { runId } = await stream.started;
  appendFileSync(join(cwd, 'app/ai/[[...path]]/route.js'), "export const PUT = () => new Response('reloaded');");
  await until(async () => (await fetch(`${app.url}/edited`, { method: 'PUT' })).ok, 'the reload', 60_000);
  expect((await app.client.stop(runId)).status).toBe('cancelled');
  await expect(stream.answer()).rejects.toMatchObject({ code: 'aborted', partial: { text: 'one two ' } });
});

test('the relay works inside next start after a build with webpack', { timeout: SLOW_MS }, async () => {
  rmSync(join(cwd, '.next'), { recursive: true });
  await run(process.execPath, NEXT, 'build', '--webpack');
  await expectMounted(await startApp(...next('start')));
});
