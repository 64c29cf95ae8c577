import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync } from 'node:fs';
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

/** A real server of its own, in a scratch folder. */
export async function startPostgres() {
  const folders = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => `${DEBIAN}/${version}/bin`) : [];
  const [data, port, as] = [scratchFolder(), await freePort(), account()];
  if (as.uid !== undefined) chownSync(data, as.uid, as.gid);
  const initArgs = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  const init = await runToEnd(findProgram('initdb', folders), initArgs, { ...as, cwd: data });
  if (init.code !== 0) throw new Error(init.err);

  const urlOf = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let server;
  let databases = 0;
  const postgres = {
    async start() {
      const args = ['-D', data, '-p', String(port), '-h', '127.0.0.1', '-k', data];
      server = launch(findProgram('postgres', folders), args, { ...as, cwd: data, isKept: true });
      await until(() => query(urlOf('postgres'), 'select 1').catch(() => false), 'PostgreSQL');
    },
    /** SIGINT is a fast shutdown, and SIGQUIT is a crash. */
    stop: (signal) => server.kill(signal),
    /** Sends a signal to the server and all its connections. */
    signalAll(signal) {
      process.kill(server.child.pid, signal);
      execFileSync('pkill', [`-${signal}`, '-P', String(server.child.pid)]);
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
