import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { findProgram, freePort, later, launch, runToEnd, scratchFolder, until } from './processes.js';

const DEBIAN = '/usr/lib/postgresql';

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid?.() !== 0) return {};
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  return { uid, gid };
}

export async function query(url, text) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

function findTool(name) {
  return findProgram(name, existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => `${DEBIAN}/${version}/bin`) : []);
}

/** Runs one of PostgreSQL's programs, and gives what it prints. */
export async function runPostgresTool(name, args, options) {
  const { code, out, err } = await runToEnd(findTool(name), args, options);
  if (code !== 0) throw new Error(err);
  return out;
}

/** A real server of its own, in a scratch folder. `files` are written there before it starts. */
export async function startPostgres(files = {}) {
  const [port, as] = [await freePort(), account()];
  const handOver = (path) => {
    if (as.uid !== undefined) chownSync(path, as.uid, as.gid);
    return path;
  };
  let data = handOver(scratchFolder());
  const initArgs = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  await runPostgresTool('initdb', initArgs, { ...as, cwd: data });
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(data, name), content, { mode: 0o600 });
    handOver(join(data, name));
  }

  const urlOf = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let server;
  let databases = 0;
  const postgres = {
    async start() {
      const args = ['-D', data, '-p', String(port), '-h', '127.0.0.1', '-k', data];
      server = launch(findTool('postgres'), args, { ...as, cwd: data, isKept: true });
      await until(() => query(urlOf('postgres'), 'select 1').catch(() => false), 'PostgreSQL');
    },
    /** SIGINT is a fast shutdown, and SIGQUIT is a crash. */
    stop: (signal) => server.kill(signal),
    /** Sends a signal to the server and all its connections. */
    signalAll(signal) {
      process.kill(server.child.pid, signal);
      execFileSync('pkill', [`-${signal}`, '-P', String(server.child.pid)]);
    },
    /** Copies the server as it is now. Returns how to crash it, and put that copy in its place. */
    async replicate() {
      const copy = handOver(scratchFolder());
      const args = ['-d', urlOf('postgres'), '-D', copy, '-c', 'fast', '--no-sync'];
      await runPostgresTool('pg_basebackup', args, { ...as, cwd: copy });
      later(() => server.kill('SIGQUIT'));
      return async () => {
        await postgres.stop('SIGQUIT');
        data = copy;
        await postgres.start();
      };
    },
    async createDatabase() {
      const name = `test_${++databases}`;
      await query(urlOf('postgres'), `create database ${name}`);
      return urlOf(name);
    },
  };
  // A test may restart it, and it must outlast that test.
  later(() => server.kill('SIGQUIT'));
  await postgres.start();
  return postgres;
}
