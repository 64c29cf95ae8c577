// Makes `npm start`, `npm test` and `npm run bench` work on a fresh clone: installs what is missing, then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const modifiedAt = (...path) => statSync(join(...path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isStale = (folder) =>
  modifiedAt(folder, 'node_modules/.package-lock.json') < modifiedAt(folder, 'package-lock.json');
const run = (command, cwd) => execSync(command, { cwd, stdio: ['ignore', 2, 2] });

// Installing the package builds it too.
if (isStale('.')) console.error('Installing dependencies.');
run(isStale('.') ? 'npm ci --include=dev' : 'npm run --silent build');
for (const folder of process.argv.slice(2)) if (isStale(folder)) run('npm ci --include=dev --loglevel=error', folder);
