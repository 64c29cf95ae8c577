import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RequestError } from '../doors/request-error.ts';
import type { PublicReply, PublicRoute, Transport } from './transport.ts';

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

const PAGE_HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // Only the sanitiser may turn a string into elements.
    "require-trusted-types-for 'script'",
    'trusted-types dompurify',
  ].join('; '),
  'Referrer-Policy': 'no-referrer',
  'X-DNS-Prefetch-Control': 'off',
};
/** An asset's name holds a hash of its content. */
const ASSET_HEADERS = { 'Cache-Control': 'public, max-age=31536000, immutable' };

/** The built page. Under a base path, its own address comes with and without a slash. */
export const pageRoutes: PublicRoute[] = [
  { path: '/', serve: servePage },
  { path: '', serve: servePage },
  { path: '/index.html', serve: () => serveFile('index.html', PAGE_HEADERS) },
  {
    path: '/assets/:id',
    serve: (name) => serveFile(/^[\w-]{1,200}\.\w+$/.test(name) ? `assets/${name}` : undefined, ASSET_HEADERS),
  },
  { path: '/licenses.txt', serve: () => serveFile('licenses.txt', {}) },
];

async function servePage(_: string, { originalUrl, sender }: Transport): Promise<PublicReply> {
  const [path = ''] = originalUrl.split('?');
  const folder = path.slice(path.lastIndexOf('/') + 1);
  if (!folder) return serveFile('index.html', PAGE_HEADERS);
  // The page's URLs are relative, so its own must lie in the folder. Next would take a final slash off again.
  return { status: 302, headers: { Location: `./${folder}/${sender.caller ? 'index.html' : ''}` } };
}

async function serveFile(name: string | undefined, headers: Record<string, string>): Promise<PublicReply> {
  const absent = (): RequestError => new RequestError(404, 'not_found', 'The page has no such file, or is not built');
  if (name === undefined) throw absent();
  // The same folder from `src/server` and from `dist/server`. Bundlers keep `import.meta.url` but not its `dirname`, and
  // would take a `new URL` of the folder for a module.
  const body = await readFile(join(fileURLToPath(import.meta.url), '../../../dist/web', name)).catch(
    (error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT' ? absent() : error;
    },
  );
  return {
    status: 200,
    body,
    headers: { ...headers, 'Content-Type': CONTENT_TYPES[extname(name)] ?? 'text/plain; charset=utf-8' },
  };
}
