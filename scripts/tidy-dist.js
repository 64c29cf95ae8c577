// Deletes what `tsc` once built from sources that are gone. Emptying dist/ first would break a relay that runs from it.
import { chmodSync, existsSync, globSync, rmSync } from 'node:fs';
import { join } from 'node:path';

// Vite empties dist/web itself.
for (const built of globSync('**/*', { cwd: 'dist', exclude: ['web', 'web/**'] })) {
  const sources = ['.ts', '.js'].map((extension) => join('src', built.replace(/\.(?:js|d\.ts)$/, extension)));
  if (!sources.some(existsSync)) rmSync(join('dist', built), { recursive: true, force: true });
}
chmodSync('dist/cli/main.js', 0o755);
