import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

// Scratch files and child processes, for the tests and the benchmarks.

export const ROOT = join(import.meta.dirname, '../../');
export const CLI = join(ROOT, 'dist/cli/main.js');

const cleanUps = [];

/** Registers something to undo, last first, at the next `cleanUp`. */
export const later = (undo) => cleanUps.push(undo);

export async function cleanUp(downTo = 0) {
  while (cleanUps.length > downTo) await cleanUps.pop()();
}

/** Returns a function that undoes only what is started from now on. */
export function checkpoint() {
  const { length } = cleanUps;
  return () => cleanUp(length);
}

export function scratchFolder() {
  const { path, remove } = mkdtempDisposableSync(join(tmpdir(), 'tokenwire-'));
  later(remove);
  return path;
}

export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

export function findProgram(name, otherFolders = []) {
  const found = [join(ROOT, '.cache/tools/bin'), ...process.env.PATH.split(delimiter), ...otherFolders]
    .map((folder) => join(folder, name))
    .find(existsSync);
  if (found === undefined) throw new Error(`${name} is not installed. Run scripts/install-test-tools.sh.`);
  return found;
}

export async function until(condition, what, timeoutMs = 15_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(10)) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export function untilListening(port) {
  const accepts = () =>
    new Promise((resolve) => {
      const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy())).on('error', () => resolve(false));
    });
  return until(accepts, `port ${port}`);
}

/** Starts a program. `out` and `err` gather what it prints, and `exited` resolves its exit code. */
export function launch(program, args, { env, killSignal = 'SIGKILL', isKept = false, ...options } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(?:TOKENWIRE_|VITEST|npm_)/.test(name));
  const child = spawn(program, args, { env: { ...Object.fromEntries(inherited), ...env }, ...options });
  const running = { child, out: '', err: '', exited: once(child, 'close').then(([code]) => code) };
  child.stdout?.setEncoding('utf8').on('data', (text) => (running.out += text));
  child.stderr?.setEncoding('utf8').on('data', (text) => (running.err += text));
  child.stdin?.on('error', () => {});
  running.kill = (signal = killSignal) => {
    child.kill(signal);
    return running.exited;
  };
  if (!isKept) later(() => running.kill());
  return running;
}

export async function runToEnd(program, args, { input, ...options } = {}) {
  const running = launch(program, args, options);
  running.child.stdin.end(input);
  return { code: await running.exited, out: running.out, err: running.err };
}

export const tokenwire = (args, options) => runToEnd(process.execPath, [CLI, ...args], options);

/** Starts a command that prints the URL it listens on. `wrapper` is a program and arguments to run it under. */
export async function startListener(args, { wrapper = [], ...options } = {}) {
  const [program, ...rest] = [...wrapper, process.execPath, ...args];
  const running = launch(program, rest, options);
  running.url = await until(() => {
    if (running.child.exitCode !== null) throw new Error(`It exited: ${running.err}`);
    return /listening on (\S+)/.exec(running.out)?.[1];
  }, args.join(' '));
  return running;
}

/** A real `tokenwire serve`, with these settings in its config file. */
export function serve(settings, { port = 0, ...options } = {}) {
  const config = scratchFile('config.json', JSON.stringify({ store: scratchFile('relay.db'), ...settings }));
  return startListener([CLI, 'serve', '--port', String(port), '--config', config], options);
}
