import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram, freePort, launch, ROOT, scratchFolder, untilListening } from './processes.js';

/** A real nginx with the documented configuration. Only its ports are changed. */
export async function startNginx([first, second]) {
  const [folder, port] = [scratchFolder(), await freePort()];
  // Started as root, its workers run as another user.
  chmodSync(folder, 0o755);
  const site = readFileSync(join(ROOT, 'deploy/nginx.conf'), 'utf8')
    .replace(':8001 ', `:${first} `)
    .replace(':8002 ', `:${second} `)
    .replace('listen 8000', `listen 127.0.0.1:${port}`);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const main = `daemon off; pid nginx.pid; error_log stderr crit; events { worker_connections 4096; }
    http { access_log off; gzip on; gzip_types *; ${temporary.join(' ')} ${site} }`;
  writeFileSync(join(folder, 'nginx.conf'), main);
  launch(findProgram('nginx', ['/usr/sbin']), ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], {
    killSignal: 'SIGTERM',
  });
  await untilListening(port);
  return `http://127.0.0.1:${port}`;
}
