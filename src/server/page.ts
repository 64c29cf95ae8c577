import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { getMimeType } from 'hono/utils/mime';
import type { App, RequestContext } from './context.ts';
import { HttpError } from './http-error.ts';

/** The same folder from `src/server` and from `dist/server`. */
const FOLDER = new URL('../../dist/web/', import.meta.url);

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

/** Serves the built page. It holds no data, so it needs no token. */
export function mountPage(app: App): void {
  // Under a base path these are two routes, with and without the slash.
  app.on('GET', ['/', ''], async (c) => {
    const folder = unslashedFolder(c.env.incoming);
    if (folder) return c.redirect(`./${folder}/`);
    const page = await send(c, 'index.html', PAGE_HEADERS);
    if (page === undefined) throw new HttpError(404, 'not_found', 'The page is not built. Run "npm run build".');
    return page;
  });
  app.get(
    '/assets/:name{[\\w-]+\\.\\w+}',
    async (c) => (await send(c, `assets/${c.req.param('name')}`, ASSET_HEADERS)) ?? c.notFound(),
  );
  app.get('/licenses.txt', async (c) => (await send(c, 'licenses.txt', {})) ?? c.notFound());
}

/** The page's URLs are relative, so its own must end in a slash. Express keeps the whole one in `originalUrl`. */
function unslashedFolder({ url = '', originalUrl = url }: IncomingMessage & { originalUrl?: string }): string {
  const [path = ''] = originalUrl.split('?');
  return path.slice(path.lastIndexOf('/') + 1);
}

async function send(c: RequestContext, name: string, headers: Record<string, string>): Promise<Response | undefined> {
  const content = await readFile(new URL(name, FOLDER)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.code !== 'ENAMETOOLONG') throw error;
  });
  return content ? c.body(content, 200, { ...headers, 'Content-Type': getMimeType(name) ?? 'text/plain' }) : undefined;
}
